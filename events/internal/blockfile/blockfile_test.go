package blockfile

import (
	"bytes"
	"slices"
	"syscall"
	"testing"
)

// badPage is a file whose second page cannot be read.
type badPage []byte

func (f badPage) ReadAt(into []byte, offset int64) (int, error) {
	if offset >= 2*pageSize {
		return copy(into, f[offset:]), nil
	}
	return copy(into, f[min(offset, pageSize):pageSize]), syscall.EIO
}

func TestAnUnreadablePageReadsAsZeros(t *testing.T) {
	page := bytes.Repeat([]byte{1}, pageSize)
	got, err := readAround(badPage(slices.Concat(page, page, page[:10])), bytes.Repeat([]byte{2}, 2*pageSize+10))
	if want := slices.Concat(page, make([]byte, pageSize), page[:10]); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes with %d zeros, and %v", len(got), bytes.Count(got, []byte{0}), err)
	}
}
