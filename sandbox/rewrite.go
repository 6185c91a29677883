package sandbox

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/spool-runtime/spool/sandbox/internal/edit"
)

var errNotText = errors.New("is not UTF-8 text, so writing it anew would destroy bytes that you cannot see; " +
	"use edit_file for a change in plain ASCII, or a command such as iconv. To replace it all the same, remove it first")

// Rewrite is [Workspace.Write] for text from a model, which sees neither line endings nor a byte order mark.
// An existing file keeps both, and one that is not UTF-8 text is refused. size is that of the new content.
func (w *Workspace) Rewrite(ctx context.Context, name, text string) (created bool, size int, err error) {
	created, err = w.write(ctx, name, func(old []byte) (string, error) {
		if !isText(string(old)) {
			return "", errNotText
		}
		text = edit.InFormOf(string(old), text)
		size = len(text)
		return text, nil
	})
	return created, size, err
}

func isText(content string) bool {
	return utf8.ValidString(content) && !strings.ContainsRune(content, 0)
}
