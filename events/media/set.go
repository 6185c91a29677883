package media

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spool-runtime/spool/events"
)

// Set gathers the images and PDFs of one prompt or result. Its zero value is empty, and it is safe for concurrent use.
type Set struct {
	mu    sync.Mutex
	parts events.Parts
	// content has the bytes of each part.
	content [][]byte
}

// Add checks an image or a PDF, scales an image that is too large, and describes what the model will get.
// After an error the set is as it was. A nil set refuses everything.
func (s *Set) Add(a Attachment) (events.Part, error) {
	if s == nil {
		return events.Part{}, a.refusal(errors.New("only text can be returned here"))
	}
	part, data, err := a.prepare()
	if err != nil {
		return events.Part{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	parts := append(slices.Clip(s.parts), part)
	if err := parts.Validate(); err != nil {
		return events.Part{}, a.refusal(err)
	}
	s.parts, s.content = parts, append(s.content, data)
	return part, nil
}

// Parts describes what has been added, in order.
func (s *Set) Parts() events.Parts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.parts)
}

// BlobStore is where the bytes of parts go.
type BlobStore interface {
	PutBlob(ctx context.Context, data []byte) (events.Hash, error)
}

// Store puts the bytes in blobs, and returns the parts that name them. It stores nothing if redact would
// change any of the bytes: a secret must stay out of the log, and these formats do not survive an edit.
func (s *Set) Store(ctx context.Context, store BlobStore, redact func(string) string) (events.Parts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, data := range s.content {
		if content := string(data); redact(content) != content {
			return nil, events.Invalidf("cannot attach %s: it holds a secret, so take that out first", redact(s.parts[i].String()))
		}
	}
	for _, data := range s.content {
		if _, err := store.PutBlob(ctx, data); err != nil {
			return nil, err
		}
	}
	parts := slices.Clone(s.parts)
	for i := range parts {
		parts[i].Name = events.Text(redact(string(parts[i].Name)))
	}
	return parts, nil
}
