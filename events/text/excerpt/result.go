package excerpt

import (
	"fmt"

	"github.com/spool-runtime/spool/events"
)

// Result keeps the head and the tail of a tool's result that is over the limit.
func Result(text string) events.Text {
	if len(text) <= events.MaxTextSize {
		return events.Text(text)
	}
	keep := events.MaxTextSize/2 - 100
	return events.Text(fmt.Sprintf("%s\n[%d bytes left out: a result is limited to %d MiB]\n%s",
		text[:keep], len(text)-2*keep, events.MaxTextSize>>20, text[len(text)-keep:]))
}
