package guardfile

import (
	"errors"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/events/text/tree"
)

var settingsLimits = tree.Limits{Tokens: 16 << 10, Depth: 16, KeyLength: 256}

// A no-break space after a key comes with text copied from a web page, and cannot be seen.
var plainSpaces = strings.NewReplacer(":\u00a0", ": ", "-\u00a0", "- ")

// ParseYAML reads a file of settings as one mapping, which has the keys of all its documents.
func (s Source) ParseYAML(content string) (tree.Node, error) {
	documents, err := tree.ParseYAML(plainSpaces.Replace(text.LF(content)), settingsLimits)
	if err != nil {
		return tree.Node{}, events.Invalidf("%s", text.InFile(s.File, err))
	}
	root := tree.Node{Kind: tree.Mapping, Line: 1}
	for _, document := range documents {
		if document.Kind != tree.Mapping {
			return tree.Node{}, s.errorAt(document.Line, "this is not a setting: %s", tree.YAMLHint)
		}
		root.Children = append(root.Children, document.Children...)
	}
	return root, nil
}

// ParseJSON reads a file of settings that is an object. A blank file is an empty one.
func (s Source) ParseJSON(content string) (tree.Node, error) {
	if strings.TrimSpace(content) == "" {
		return tree.Node{Kind: tree.Mapping}, nil
	}
	root, err := tree.ParseJSON(content)
	if fault, ok := errors.AsType[*text.Error](err); ok {
		return tree.Node{}, s.errorAt(fault.Line, "this is not valid JSON, so the rules and hooks in the file cannot be read: correct it")
	}
	if root.Kind != tree.Mapping {
		return tree.Node{}, s.errorAt(root.Line, "the file must hold one JSON object: put its keys between { and }")
	}
	return root, nil
}
