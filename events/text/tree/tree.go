// Package tree parses YAML, JSON with comments, and the front matter of Markdown into one kind of [Node], which knows its line.
//
// It is safe on any input: the caller bounds the size, [Limits] bound the nesting, and an alias is never expanded.
// Every error is a [*text.Error].
package tree

import (
	"strings"
)

// Kind is the shape of a value.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
	// Opaque is an alias or a tagged value of YAML. It is no error until somebody needs it.
	Opaque
)

// Node is a value in a file.
type Node struct {
	// Key is as it is written. An item of a list has none.
	Key string
	// Line is that of the key, if there is one.
	Line int
	Kind Kind
	// Text is a scalar without the white space around it. It is spelled as it was written, so that 1.10 does not become 1.1.
	Text string
	// Exact is Text with that white space.
	Exact string
	// IsString tells a string from a number or a truth value.
	IsString bool
	// Children are the items of a list, or the fields of a mapping.
	Children []Node
}

func (n *Node) setScalar(exact string, isString bool) {
	n.Kind, n.Text, n.Exact, n.IsString = Scalar, strings.TrimSpace(exact), exact, isString
}

var separators = strings.NewReplacer("_", "", "-", "")

// Is reports whether the node has a key, in any letter case and with or without _ and -.
func (n Node) Is(key string) bool {
	return strings.EqualFold(separators.Replace(strings.TrimSpace(n.Key)), separators.Replace(key))
}

// All returns the values under a path of keys. A key that stands twice gives two, so that no guard hides another.
func (n Node) All(keys ...string) []Node {
	if len(keys) == 0 {
		return []Node{n}
	}
	var found []Node
	for _, field := range n.Children {
		if n.Kind == Mapping && field.Is(keys[0]) {
			found = append(found, field.All(keys[1:]...)...)
		}
	}
	return found
}

// Last returns the last of [Node.All], which is empty if there is none.
func (n Node) Last(keys ...string) Node {
	all := append([]Node{{}}, n.All(keys...)...)
	return all[len(all)-1]
}

// Items returns those of a list, each under the list's key. Any other value is a list of one, or of none if it is empty.
func (n Node) Items() (items []Node) {
	all := n.Children
	if n.Kind != List {
		all = []Node{n}
	}
	for _, item := range all {
		if item.Kind != Null {
			item.Key = n.Key
			items = append(items, item)
		}
	}
	return items
}
