package tools

import (
	"fmt"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

// headTail is a writer that keeps the first and last keep bytes.
type headTail struct {
	keep       int
	head, tail []byte
	written    int64
}

func (b *headTail) Write(p []byte) (int, error) {
	b.written += int64(len(p))
	n := min(len(p), b.keep-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.tail = append(b.tail, p[max(n, len(p)-b.keep):]...)
	// Letting the tail double before it is moved keeps small writes cheap.
	if len(b.tail) > 2*b.keep {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.keep:]...)
	}
	return len(p), nil
}

// String returns what was kept, with a count of what was not in its place.
func (b *headTail) String() string {
	if b.written <= 2*int64(b.keep) {
		return string(b.head) + string(b.tail)
	}
	head, tail := excerpt.TrimPartialEnd(b.head), excerpt.TrimPartialStart(b.tail[len(b.tail)-b.keep:])
	omitted := b.written - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[%s omitted. To see it all, send the output to a file and search that.]\n%s",
		head, quantity(omitted, "byte"), tail)
}
