package events

import (
	"bytes"
	"time"
)

// Loss is the error of a message that closes a damaged log. The store appends one when it finds that
// something it had acknowledged is gone, so that the session cannot pass for an earlier state of itself.
// Every reader stops there, and no writer can append after a commit before it.
type Loss struct {
	// Reason says what is gone.
	Reason string
	Found  time.Time
}

func (l *Loss) Error() string { return ErrCorrupt.Error() + ": " + l.Reason }

// Is makes a loss match [ErrCorrupt].
func (*Loss) Is(target error) bool { return target == ErrCorrupt }

// storedLoss has no version and no events, so a release that does not know it takes it for damage too.
type storedLoss struct {
	Reason string `json:"lost"`
	Found  int64  `json:"found"`
}

// Encode returns the bytes to store in the log. [DecodeCommit] returns the loss as its error.
func (l *Loss) Encode() ([]byte, error) {
	var out sink
	data, err := out.encode(storedLoss{l.Reason, l.Found.UnixMicro()})
	return bytes.Clone(data), err
}

// lossIn returns the loss that data holds, or nil.
func lossIn(data []byte) *Loss {
	stored, err := decodeAs[storedLoss](&input{}, data)
	if err != nil || stored.Reason == "" {
		return nil
	}
	return &Loss{Reason: stored.Reason, Found: time.UnixMicro(stored.Found).UTC()}
}

// CommandOf returns the id and the verb of a stored command, and reads no blob. Both are empty if it does not decode.
func CommandOf(data []byte) (CommandID, Verb) {
	stored, err := decodeAs[struct {
		ID   CommandID `json:"id"`
		Verb Verb      `json:"verb"`
	}](&input{}, data)
	if err != nil || stored.ID.Validate() != nil {
		return "", ""
	}
	return stored.ID, stored.Verb
}
