package tools

import (
	"context"
	"errors"
	"fmt"

	"github.com/spool-runtime/spool/events"
)

var signalSpec = Spec{
	Name: "wait_for_signal", Kind: events.ToolWait, Effect: Read, OptIn: true,
	Description: "Wait until a person or a program sends this session the named signal, and get its payload. One that came earlier counts.",
}

type signalArgs struct {
	Name           string  `json:"name"`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" jsonschema:"Give up after this long. The default is never."`
}

func waitForSignal(_ context.Context, call Call, args signalArgs) (string, error) {
	if err := events.ValidateSignalName(args.Name); err != nil {
		return "", err
	}
	switch wake := call.Wake; {
	case args.TimeoutSeconds < 0:
		return "", errors.New("timeout_seconds cannot be negative; omit it to wait with no limit")
	case wake == nil && args.TimeoutSeconds == 0:
		return "", Wait{Signal: args.Name}
	case wake == nil:
		return "", Wait{Signal: args.Name, Until: secondsAfter(call.Started, args.TimeoutSeconds)}
	case wake.TimedOut:
		return fmt.Sprintf("Timed out: no signal %s came in %g seconds.", args.Name, args.TimeoutSeconds), nil
	case wake.Value == "":
		return fmt.Sprintf("Signal %s came, with no payload.", args.Name), nil
	default:
		return fmt.Sprintf("Signal %s came, with the payload: %s", args.Name, wake.Value), nil
	}
}
