package media

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"regexp"
	"strconv"

	"github.com/spool-runtime/spool/events"
)

// The provider reads the PDF, and only its length is needed here. So the file is searched and not parsed,
// which keeps the time and the memory bounded whatever its offsets and sizes say.

const (
	// maxInflated bounds the compressed objects that are searched, and maxObjectStreams the streams that hold them.
	maxInflated      = 32 << 20
	maxObjectStreams = 4096
)

var (
	pageObject   = regexp.MustCompile(`/Type\s*/Page\b`)
	countEntry   = regexp.MustCompile(`/Count\s+(\d{1,9})(\s+\d+\s+R)?`)
	objectStream = regexp.MustCompile(`(?s)/ObjStm\b.*?stream\r?\n`)
	encryption   = regexp.MustCompile(`/Encrypt\s*(\d+\s+\d+\s+R|<<)`)
)

func isPDF(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

func preparePDF(data []byte) (events.Part, error) {
	switch {
	case !bytes.Contains(data, []byte("%%EOF")):
		return events.Part{}, errors.New("the PDF has no end, so it was cut off: fetch or save it again")
	case encryption.Match(data):
		return events.Part{}, errors.New("the PDF is encrypted, which providers refuse: save a copy with no protection")
	default:
		return events.Part{MediaType: events.MediaPDF, Pages: countPages(data)}, nil
	}
}

// countPages takes the lower of two upper bounds. A file that was edited keeps the objects of
// its earlier pages, and the largest count may be that of its bookmarks and not of its pages.
func countPages(data []byte) int {
	const enough = 100_000
	objects, largestCount := 0, 0
	for _, source := range [][]byte{data, compressedObjects(data)} {
		objects += len(pageObject.FindAllIndex(source, enough))
		for _, match := range countEntry.FindAllSubmatch(source, enough) {
			count, _ := strconv.Atoi(string(match[1])) // it has only digits
			if isReference := match[2] != nil; isReference {
				count = enough
			}
			largestCount = max(largestCount, count)
		}
	}
	return max(min(objects, largestCount), 1)
}

// compressedObjects returns the content of the file's object streams.
func compressedObjects(data []byte) []byte {
	var all bytes.Buffer
	starts := objectStream.FindAllIndex(data, maxObjectStreams)
	for i, start := range starts {
		end := len(data)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		// A stream that does not inflate, or only in part, leaves the count to the others.
		if inflated, err := zlib.NewReader(bytes.NewReader(data[start[1]:end])); err == nil {
			_, _ = all.ReadFrom(io.LimitReader(inflated, int64(maxInflated-all.Len())))
		}
	}
	return all.Bytes()
}
