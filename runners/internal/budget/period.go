package budget

import (
	"time"

	"github.com/spool-runtime/spool/events"
)

// Period is the length of a window. Windows start on the hour, at midnight or on the first of the month, in UTC.
type Period string

// The periods.
const (
	Hour  Period = "hour"
	Day   Period = "day"
	Month Period = "month"
)

var periods = []Period{Hour, Day, Month}

// Validate checks that p is one of the periods.
func (p Period) Validate() error {
	if p != Hour && p != Day && p != Month {
		return events.Invalidf("%.80q is not a period: use hour, day or month", p)
	}
	return nil
}

// window returns the bounds of the window that holds t.
func (p Period) window(t time.Time) (start, end time.Time) {
	t = t.UTC()
	switch p {
	case Hour:
		start = t.Truncate(time.Hour)
		return start, start.Add(time.Hour)
	case Day:
		start = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 0, 1)
	default:
		start = time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 1, 0)
	}
}
