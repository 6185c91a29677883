package tools

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
)

var askSpec = Spec{
	Name: "ask_user", Kind: events.ToolWait, Effect: Read,
	Description: "Ask the user, and wait for the answer. Only for what you cannot find out or decide yourself.",
}

type askArgs struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty"`
}

func askUser(_ context.Context, call Call, args askArgs) (string, error) {
	switch {
	case args.Question == "":
		return "", errors.New("question is empty; say what you need to know")
	case call.Wake == nil:
		return "", Wait{Question: args.Question, Options: args.Options}
	default:
		return "The user answers: " + call.Wake.Value, nil
	}
}
