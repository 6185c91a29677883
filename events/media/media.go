// Package media makes files fit to send to a model. Images and PDFs become
// [events.Part] values whose bytes go to blobs, and text joins the prompt's own.
//
// A file's content decides what it is. Its name and its stated type are never believed.
package media

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
)

// maxFileSize bounds a file before it is scaled down.
const maxFileSize = 32 << 20

// Attachment is a file as a user or a tool gives it.
type Attachment struct {
	// Name is shown to the model. It is optional.
	Name string `json:"name,omitempty"`
	// MediaType is optional too. A file that is said to be an image or a PDF, and is not, is refused.
	MediaType string `json:"media_type,omitempty"`
	Data      []byte `json:"data"`
}

// ReadFile returns a file as an attachment. The name has no directory.
func ReadFile(path string) (Attachment, error) {
	file, err := os.Open(path)
	if err != nil {
		return Attachment{}, events.Invalidf("cannot attach %s (%v): name a file that you can read", path, errors.Unwrap(err))
	}
	defer file.Close()
	return Read(filepath.Base(path), file)
}

// Read returns what a reader has as an attachment, unless that is over [maxFileSize].
func Read(name string, from io.Reader) (Attachment, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	a := Attachment{Name: name, Data: data}
	if err != nil {
		return Attachment{}, a.refusal(fmt.Errorf("it cannot be read (%w): name a regular file", err))
	}
	return a, a.checkSize()
}

func (a Attachment) checkSize() error {
	switch {
	case len(a.Data) == 0:
		return a.refusal(errors.New("it is empty: leave it out"))
	case len(a.Data) > maxFileSize:
		return a.refusal(fmt.Errorf("it is over %d MiB: make it smaller", maxFileSize>>20))
	default:
		return nil
	}
}

func (a Attachment) refusal(cause error) error {
	return events.Invalidf("cannot attach %.200s: %v", cmp.Or(a.Name, "a file with no name"), cause)
}

// SniffLength is how much of a file [Recognizes] needs.
const SniffLength = 16

// Recognizes reports whether a file starts as an image or a PDF does.
func Recognizes(head []byte) bool { return isPDF(head) || isImage(head) }

// claimsMedia reports whether the stated type is that of an image or a PDF. SVG is text.
func (a Attachment) claimsMedia() bool {
	stated := strings.ToLower(a.MediaType)
	return strings.HasPrefix(stated, "image/") && !strings.HasPrefix(stated, "image/svg") || stated == string(events.MediaPDF)
}

// prepare returns an image or a PDF as it is to be stored. The same attachment always gives the same bytes.
func (a Attachment) prepare() (part events.Part, data []byte, err error) {
	if err := a.checkSize(); err != nil {
		return part, nil, err
	}
	switch {
	case isPDF(a.Data):
		data = a.Data
		part, err = preparePDF(a.Data)
	case isImage(a.Data):
		part, data, err = prepareImage(a.Data)
	default:
		err = errors.New("it is not a PNG, JPEG, GIF, WebP or PDF: convert it to one of those")
	}
	if err != nil {
		return part, nil, a.refusal(err)
	}
	part.Name, part.Blob, part.Size = events.Text(a.Name), events.Sum(data), len(data)
	return part, data, nil
}

// Prompt returns the words with the text files after them, and the images and PDFs as a set.
func Prompt(words string, attachments []Attachment) (string, *Set, error) {
	var files strings.Builder
	set := new(Set)
	for _, a := range attachments {
		var err error
		if Recognizes(a.Data) || a.claimsMedia() {
			_, err = set.Add(a)
		} else {
			err = a.appendText(&files)
		}
		if err != nil {
			return "", nil, err
		}
	}
	return words + files.String(), set, nil
}

func (a Attachment) appendText(to *strings.Builder) error {
	if len(a.Data) > events.MaxTextSize {
		return a.refusal(fmt.Errorf("it is not an image or a PDF, and text is limited to %d MiB: attach a part of it", events.MaxTextSize>>20))
	}
	content := text.Decode(string(a.Data))
	if text.Check(content) != nil {
		return a.refusal(errors.New("it is neither text in UTF-8 or UTF-16, nor a PNG, JPEG, GIF, WebP or PDF: convert it to one of those"))
	}
	fmt.Fprintf(to, "\n\n<file path=%q>\n%s\n</file>", cmp.Or(a.Name, "attachment"), content)
	return nil
}
