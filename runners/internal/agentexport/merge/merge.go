// Package merge adds to files that people write, and leaves the rest of them as
// it is: settings in JSONC or YAML, and a marked block in Markdown. It does no I/O.
// No error repeats a value from a file, since any of them may be a credential.
package merge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/runners/internal/spelling"
)

const (
	maxSettingsSize = 256 << 10
	maxDepth        = 64
)

var errTooDeep = fmt.Errorf("it is nested over %d levels deep: flatten it", maxDepth)

// Setting is a value under a path of keys.
type Setting struct {
	Path  []string        `json:"path"`
	Value json.RawMessage `json:"value"`
	// Item says that Path is a list, and Value one of its items.
	Item bool `json:"item,omitempty"`
	// First puts a new key before the others in JSONC, where order can give precedence.
	First bool `json:"-"`
}

func (s Setting) String() string { return strings.Join(s.Path, ".") }

func (s Setting) decoded() (value any) {
	_ = json.Unmarshal(s.Value, &value) // it came from an encoder or a decoder
	return value
}

func (s Setting) same(other Setting) bool {
	return s.Item == other.Item && slices.Equal(s.Path, other.Path) && reflect.DeepEqual(s.decoded(), other.decoded())
}

// editor changes the text of one format. Its caller has checked that the change can apply.
type editor interface {
	// data is the content, in the types of encoding/json.
	data() (map[string]any, error)
	add(Setting) error
	remove(Setting) error
	text() string
}

// File is a settings file.
type File struct {
	// Loose compares top-level keys without regard to case, hyphens and underscores, as Spool does.
	Loose bool

	editor editor
	style  style
	data   map[string]any
}

func open(content []byte, parse func(string) (editor, error)) (*File, error) {
	if len(content) > maxSettingsSize {
		return nil, fmt.Errorf("it is over the limit of %d KiB: shorten it", maxSettingsSize>>10)
	}
	text, style, err := decode(content)
	if err != nil {
		return nil, err
	}
	f := &File{style: style}
	if f.editor, err = parse(text); err != nil {
		return nil, err
	}
	f.data, err = f.editor.data()
	return f, err
}

// Bytes returns the file as it now is.
func (f *File) Bytes() []byte { return f.style.encode(f.editor.text()) }

// Has reports whether a path has a value.
func (f *File) Has(path ...string) bool { return f.get(path) != nil }

// Text returns the string at a path, or "" if there is none.
func (f *File) Text(path ...string) string {
	text, _ := f.get(path).(string)
	return text
}

func (f *File) get(path []string) any {
	var value any = f.data
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func (f *File) holds(s Setting) bool {
	value := f.get(s.Path)
	if !s.Item {
		return reflect.DeepEqual(value, s.decoded())
	}
	list, _ := value.([]any)
	return slices.ContainsFunc(list, func(item any) bool { return reflect.DeepEqual(item, s.decoded()) })
}

// Outcome says what became of the settings that were wanted.
type Outcome struct {
	// Owned are in the file because of this merge or an earlier one.
	Owned []Setting
	// Overruled were not written, as the file has another value in their place.
	Overruled []Setting
}

// Apply adds the wanted settings. It takes out those of an earlier [Outcome.Owned]
// that are no longer wanted, unless they have been edited since. It changes no other value.
func (f *File) Apply(wanted, owned []Setting) (Outcome, error) {
	wanted = slices.Clone(wanted)
	for i := range wanted {
		wanted[i].Path = f.spelled(wanted[i].Path)
	}
	for _, s := range owned {
		if len(s.Path) > 0 && s.decoded() != nil && !slices.ContainsFunc(wanted, s.same) && f.holds(s) {
			if err := f.edit(s, false); err != nil {
				return Outcome{}, err
			}
		}
	}
	var out Outcome
	for _, s := range wanted {
		switch {
		case f.holds(s):
			if slices.ContainsFunc(owned, s.same) && !slices.ContainsFunc(out.Owned, s.same) {
				out.Owned = append(out.Owned, s)
			}
		case !s.Item && f.Has(s.Path...):
			out.Overruled = append(out.Overruled, s)
		default:
			if err := f.edit(s, true); err != nil {
				return Outcome{}, err
			}
			out.Owned = append(out.Owned, s)
		}
	}
	return out, nil
}

func (f *File) spelled(path []string) []string {
	if _, exact := f.data[path[0]]; f.Loose && !exact {
		for key := range f.data {
			if spelling.Fold(key) == spelling.Fold(path[0]) {
				return append([]string{key}, path[1:]...)
			}
		}
	}
	return path
}

var errLayout = errors.New("the file's layout is not one that can be edited safely")

// edit reads the result back, and refuses it unless exactly that setting has changed.
func (f *File) edit(s Setting, add bool) error {
	if err := f.expect(s, add); err != nil {
		return err
	}
	change := f.editor.remove
	if add {
		change = f.editor.add
	}
	err := change(s)
	var got map[string]any
	if err == nil {
		got, err = f.editor.data()
	}
	if err != nil || !reflect.DeepEqual(canonical(got), canonical(f.data)) {
		return fmt.Errorf("%s cannot be changed, as %w: write it and the keys above it as plain blocks, without anchors", s, errLayout)
	}
	f.data = got
	return nil
}

// expect makes the change in f.data.
func (f *File) expect(s Setting, add bool) error {
	object, last := f.data, s.Path[len(s.Path)-1]
	for i, key := range s.Path[:len(s.Path)-1] {
		if object[key] == nil {
			object[key] = map[string]any{}
		}
		next, ok := object[key].(map[string]any)
		if _, anchored := object[key].(anchor); anchored {
			return fmt.Errorf("%s has an anchor, so a change would reach its aliases too: write those out", strings.Join(s.Path[:i+1], "."))
		}
		if !ok {
			return fmt.Errorf("%s does not hold keys and values: make it do so, or remove it", strings.Join(s.Path[:i+1], "."))
		}
		object = next
	}
	list, isList := object[last].([]any)
	switch {
	case !s.Item && add:
		object[last] = s.decoded()
	case !s.Item:
		delete(object, last)
	case !isList && object[last] != nil:
		return fmt.Errorf("%s is not a list: put its value in [ ]", s)
	case add:
		object[last] = append(list, s.decoded())
	default:
		i := slices.IndexFunc(list, func(item any) bool { return reflect.DeepEqual(item, s.decoded()) })
		object[last] = slices.Delete(list, i, i+1)
	}
	return nil
}

// canonical drops what is empty, which an edit may spell in several ways.
func canonical(value any) any {
	switch v := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, item := range v {
			item = canonical(item)
			if item != nil {
				kept[key] = item
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		if len(v) == 0 {
			return nil
		}
	}
	return value
}

// nested returns a setting's value inside the keys of its path from a depth on.
func (s Setting) nested(depth int) json.RawMessage {
	value := s.Value
	if s.Item {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	for _, key := range slices.Backward(s.Path[depth:]) {
		value = Object{{key, value}}.JSON()
	}
	return value
}

// Field is a key with a value in JSON. One with no value is left out.
type Field struct {
	Key   string
	Value json.RawMessage
}

// Object keeps its keys in order.
type Object []Field

// JSON returns the object, or nil if no field has a value.
func (o Object) JSON() json.RawMessage {
	var members [][]byte
	for _, f := range o {
		if f.Value != nil {
			members = append(members, slices.Concat([]byte(Quote(f.Key)+":"), f.Value))
		}
	}
	if members == nil {
		return nil
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
