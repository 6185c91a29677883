package merge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// JSONC opens JSON that may have comments and trailing commas. No content is an empty object.
func JSONC(content []byte) (*File, error) { return open(content, parseJSONC) }

type jsonc struct {
	root hujson.Value
	// step is one level of the file's indentation.
	step string
}

func parseJSONC(text string) (editor, error) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n" // a comment must end in one
	}
	root, err := hujson.Parse([]byte(text))
	if err != nil { // a file may have only comments
		var again error
		if root, again = hujson.Parse([]byte(text + "{}\n")); again != nil || root.StartOffset != len(text) {
			line, column := 1, 1
			_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
			return nil, fmt.Errorf("line %d: the JSON is not valid at column %d: check the commas, brackets and double quotes there", line, column)
		}
	}
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not an object: put its settings in { }")
	}
	if deeper(root, maxDepth) {
		return nil, errTooDeep
	}
	j := &jsonc{root: root, step: "  "}
	if len(object.Members) > 0 {
		if indent, _ := indentOf(object.Members[0].Name.BeforeExtra); indent != "" {
			j.step = indent
		}
	}
	return j, nil
}

func deeper(v hujson.Value, levels int) bool {
	switch c := v.Value.(type) {
	case *hujson.Object:
		return levels == 0 || slices.ContainsFunc(c.Members, func(m hujson.ObjectMember) bool { return deeper(m.Value, levels-1) })
	case *hujson.Array:
		return levels == 0 || slices.ContainsFunc(c.Elements, func(e hujson.Value) bool { return deeper(e, levels-1) })
	}
	return false
}

func (j *jsonc) text() string { return string(j.root.Pack()) }

func (j *jsonc) data() (map[string]any, error) {
	data, ok := plain(j.root).(map[string]any)
	if !ok {
		return nil, errors.New("it has a number that is too large: put that in double quotes")
	}
	return data, nil
}

func plain(v hujson.Value) (data any) {
	v = v.Clone()
	v.Standardize()
	if json.Unmarshal(v.Pack(), &data) != nil {
		return nil
	}
	return data
}

// indentOf returns the blanks that start the last line of extra, if it has several.
func indentOf(extra hujson.Extra) (string, bool) {
	at := bytes.LastIndexByte(extra, '\n')
	if at < 0 {
		return "", false
	}
	line := extra[at+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))]), true
}

// index finds the last member with a key, which is the one that counts.
func index(o *hujson.Object, key string) int {
	for i, m := range slices.Backward(o.Members) {
		if m.Name.Value.(hujson.Literal).String() == key {
			return i
		}
	}
	return -1
}

// walk follows a path as far as it goes. It returns the value there, the number of keys that it took, and the indentation of its line.
func (j *jsonc) walk(path []string) (v *hujson.Value, depth int, indent string) {
	for v = &j.root; depth < len(path); depth++ {
		o, ok := v.Value.(*hujson.Object)
		if !ok || index(o, path[depth]) < 0 {
			break
		}
		m := &o.Members[index(o, path[depth])]
		if own, ok := indentOf(m.Name.BeforeExtra); ok {
			indent = own
		}
		v = &m.Value
	}
	return v, depth, indent
}

func (j *jsonc) render(value json.RawMessage, indent string) hujson.Value {
	var b bytes.Buffer
	_ = json.Indent(&b, value, indent, j.step) // it is valid, and the result is read back
	return hujson.Value{Value: hujson.Literal(b.Bytes())}
}

func (j *jsonc) add(s Setting) (err error) {
	v, depth, outer := j.walk(s.Path)
	switch c := v.Value.(type) {
	case *hujson.Object:
		inner := outer + j.step
		if n := len(c.Members); n > 0 {
			if own, ok := indentOf(c.Members[n-1].Name.BeforeExtra); ok {
				inner = own
			}
		}
		m := hujson.ObjectMember{Name: hujson.Value{Value: hujson.Literal(Quote(s.Path[depth]))}, Value: j.render(s.nested(depth+1), inner)}
		m.Value.BeforeExtra = hujson.Extra(" ")
		if s.First && len(c.Members) > 0 {
			m.Name.BeforeExtra = hujson.Extra("\n" + inner)
			c.Members = slices.Insert(c.Members, 0, m)
			break
		}
		if n := len(c.Members); n > 0 && c.Members[n-1].Value.AfterExtra != nil {
			m.Value.AfterExtra = hujson.Extra{} // a trailing comma
		}
		m.Name.BeforeExtra, c.AfterExtra = makeRoom(c.AfterExtra, outer, inner)
		c.Members = append(c.Members, m)
	case *hujson.Array:
		item := j.render(s.Value, outer+j.step)
		if n := len(c.Elements); n > 0 && c.Elements[n-1].AfterExtra != nil {
			item.AfterExtra = hujson.Extra{}
		}
		item.BeforeExtra, c.AfterExtra = makeRoom(c.AfterExtra, outer, outer+j.step)
		c.Elements = append(c.Elements, item)
	default: // null
		v.Value = j.render(s.nested(depth), outer).Value
	}
	j.root, err = hujson.Parse(j.root.Pack())
	return err
}

// makeRoom splits what precedes a closing bracket, so that a comment stays on the line of the value that it follows.
func makeRoom(closing hujson.Extra, outer, inner string) (before, after hujson.Extra) {
	return hujson.Extra(strings.TrimRight(string(closing), " \t\r\n") + "\n" + inner), hujson.Extra("\n" + outer)
}

func (j *jsonc) remove(s Setting) (err error) {
	path := s.Path
	if !s.Item {
		path = path[:len(path)-1]
	}
	v, _, _ := j.walk(path)
	switch c := v.Value.(type) {
	case *hujson.Object:
		i := index(c, s.Path[len(path)])
		gone, next := c.Members[i], &c.AfterExtra
		c.Members = slices.Delete(c.Members, i, i+1)
		if i < len(c.Members) {
			next = &c.Members[i].Name.BeforeExtra
		}
		*next = keepComments(*next, gone.Name, gone.Value)
	case *hujson.Array:
		i := slices.IndexFunc(c.Elements, func(e hujson.Value) bool { return reflect.DeepEqual(plain(e), s.decoded()) })
		gone, next := c.Elements[i], &c.AfterExtra
		c.Elements = slices.Delete(c.Elements, i, i+1)
		if i < len(c.Elements) {
			next = &c.Elements[i].BeforeExtra
		}
		*next = keepComments(*next, gone)
	}
	j.root, err = hujson.Parse(j.root.Pack())
	return err
}

// keepComments returns next, after the comments in and around values that are removed.
func keepComments(next hujson.Extra, gone ...hujson.Value) hujson.Extra {
	var kept []byte
	keep := func(extra hujson.Extra) {
		if comment := bytes.TrimRight(extra, " \t\r\n"); len(comment) > 0 {
			kept = append(append(kept, comment...), '\n')
		}
	}
	for _, top := range gone {
		for v := range top.All() {
			keep(v.BeforeExtra)
			switch c := v.Value.(type) {
			case *hujson.Object:
				keep(c.AfterExtra)
			case *hujson.Array:
				keep(c.AfterExtra)
			}
			keep(v.AfterExtra)
		}
	}
	if kept == nil {
		return next
	}
	return append(kept, bytes.TrimPrefix(next, []byte("\n"))...)
}

// Widen turns a string at a path of a JSONC file into an object that has it under a key.
func (f *File) Widen(key string, path ...string) (err error) {
	j, isJSON := f.editor.(*jsonc)
	if text, isText := f.get(path).(string); isJSON && isText {
		v, _, indent := j.walk(path)
		v.Value = j.render(Object{{key, []byte(Quote(text))}}.JSON(), indent).Value
		if j.root, err = hujson.Parse(j.root.Pack()); err == nil {
			f.data, err = j.data()
		}
	}
	return err
}

// Members returns the keys of the object at a path of a JSONC file in their order, each with its value in plain JSON.
func (f *File) Members(path ...string) (members Object) {
	if j, isJSON := f.editor.(*jsonc); isJSON && f.Has(path...) {
		v, _, _ := j.walk(path)
		if o, ok := v.Value.(*hujson.Object); ok {
			for _, m := range o.Members {
				value := m.Value.Clone()
				value.Minimize()
				members = append(members, Field{m.Name.Value.(hujson.Literal).String(), value.Pack()})
			}
		}
	}
	return members
}

// Extended reports whether the file is JSON with a comment or a trailing comma.
func (f *File) Extended() bool {
	j, isJSON := f.editor.(*jsonc)
	return isJSON && !j.root.IsStandard()
}
