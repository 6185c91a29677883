package tools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spool-runtime/spool/events"
)

var sleepSpec = Spec{
	Name: "sleep", Kind: events.ToolWait, Effect: Read, OptIn: true,
	Description: "Wait for some seconds or until a time, even for days. Give one of the two.",
}

type sleepArgs struct {
	Seconds *float64 `json:"seconds,omitempty"`
	Until   string   `json:"until,omitempty" jsonschema:"An RFC 3339 time, such as 2030-01-31T09:00:00Z."`
}

func sleep(_ context.Context, call Call, args sleepArgs) (string, error) {
	until, err := args.end(call.Started)
	if err != nil {
		return "", err
	}
	now := time.Now()
	switch {
	case call.Wake == nil && until.After(now):
		return "", Wait{Until: until}
	case until.Before(call.Started):
		return "Did not sleep, because that time has passed. It is now " + now.UTC().Format(time.RFC3339) + ".", nil
	default:
		return "Slept. It is now " + now.UTC().Format(time.RFC3339) + ".", nil
	}
}

func (a sleepArgs) end(start time.Time) (time.Time, error) {
	switch {
	case (a.Seconds == nil) == (a.Until == ""):
		return time.Time{}, errors.New("give either seconds or until")
	case a.Seconds == nil:
		until, err := time.Parse(time.RFC3339, a.Until)
		if err != nil {
			return until, fmt.Errorf("until is %.80q; give a time with its zone, such as 2030-01-31T09:00:00Z", a.Until)
		}
		return until, nil
	case *a.Seconds < 0:
		return time.Time{}, errors.New("seconds cannot be negative")
	default:
		return secondsAfter(start, *a.Seconds), nil
	}
}

// secondsAfter stops at a century, which a Duration can hold and the runtime refuses.
func secondsAfter(start time.Time, seconds float64) time.Time {
	const century = 100 * 365 * 24 * time.Hour
	return start.Add(time.Duration(min(seconds, century.Seconds()) * float64(time.Second)))
}
