package events

import (
	"fmt"
	"slices"
	"strings"
)

// MediaType is the format of a [Part].
type MediaType string

// The formats that all three provider APIs take. Neither SVG nor HTML is among them, so a part never holds a script for a web page.
const (
	MediaPNG  MediaType = "image/png"
	MediaJPEG MediaType = "image/jpeg"
	MediaWebP MediaType = "image/webp"
	MediaPDF  MediaType = "application/pdf"
)

// IsImage reports whether the type is one of the formats for images.
func (t MediaType) IsImage() bool { return t == MediaPNG || t == MediaJPEG || t == MediaWebP }

// The limits on the parts of one prompt or result. Each is within what a whole request may hold.
const (
	MaxParts     = 20
	MaxPartsSize = 16 << 20
	MaxPages     = 100
)

// Part is content other than text, in a prompt or in a tool's result. Its bytes are always in a blob, which
// its writer has stored, so that reading a log costs nothing for them and equal content is stored once.
type Part struct {
	MediaType MediaType `json:"media_type"`
	// Name is the file or resource that the content came from, if that is known.
	Name Text `json:"name,omitempty"`
	Blob Hash `json:"blob"`
	Size int  `json:"size"`
	// Width and Height are the pixels of an image, and Pages is the length of a PDF.
	Width  int `json:"width,omitempty"`
	Height int `json:"height,omitempty"`
	Pages  int `json:"pages,omitempty"`
}

// String describes the part in a few words, as in "plot.png (image/png, 640x480)".
func (p Part) String() string {
	description := fmt.Sprintf("%s, %dx%d", p.MediaType, p.Width, p.Height)
	switch {
	case p.Pages == 1:
		description = fmt.Sprintf("%s, 1 page", p.MediaType)
	case p.Pages > 1:
		description = fmt.Sprintf("%s, %d pages", p.MediaType, p.Pages)
	}
	if p.Name == "" {
		return description
	}
	return fmt.Sprintf("%s (%s)", p.Name, description)
}

func (p Part) isWellFormed() bool {
	knownType := p.MediaType.IsImage() || p.MediaType == MediaPDF
	counts := []int{p.Size, p.Width, p.Height, p.Pages}
	inRange := slices.Min(counts) >= 0 && slices.Max(counts) <= MaxPartsSize
	return knownType && inRange && p.Size > 0 && !p.Blob.IsZero() && len(p.Name) <= maxPathLength
}

// Parts are those of one prompt or result, in order.
type Parts []Part

// String describes them all, with commas between.
func (parts Parts) String() string {
	descriptions := make([]string, len(parts))
	for i, p := range parts {
		descriptions[i] = p.String()
	}
	return strings.Join(descriptions, ", ")
}

// Validate checks each part, and the limits on all of them together.
func (parts Parts) Validate() error {
	size, pages := 0, 0
	for _, p := range parts {
		if !p.isWellFormed() {
			return Invalidf("attachment %.80q is not valid: it needs a short name, a blob, a size, and the type of a PNG, JPEG, WebP or PDF", p.Name)
		}
		size += p.Size
		pages += p.Pages
	}
	switch {
	case len(parts) > MaxParts:
		return Invalidf("a message holds at most %d images and PDFs: send the others in another", MaxParts)
	case size > MaxPartsSize:
		return Invalidf("the images and PDFs have %d bytes, and a message holds at most %d MiB: send fewer or smaller ones", size, MaxPartsSize>>20)
	case pages > MaxPages:
		return Invalidf("%d pages of PDF are over a message's limit of %d: split off the pages that matter, or extract the text", pages, MaxPages)
	default:
		return nil
	}
}

func (parts Parts) blobs() []Hash {
	var names []Hash
	for _, p := range parts {
		names = append(names, p.Blob)
	}
	return names
}

func (m UserMessage) blobs() []Hash  { return m.Parts.blobs() }
func (f ToolFinished) blobs() []Hash { return f.Parts.blobs() }

// PartsOf returns those of a prompt or a result, and nil for any other event.
func PartsOf(data Payload) Parts {
	switch data := data.(type) {
	case UserMessage:
		return data.Parts
	case ToolFinished:
		return data.Parts
	default:
		return nil
	}
}
