package report

import (
	"errors"

	"github.com/spool-runtime/spool/events"
)

// WayOutOfDamage follows the name of a damaged session.
const WayOutOfDamage = "`spool fork ID --turn N` goes on from the sound part, and `spool erase ID` removes the session"

// MessageOf returns an error's text, with the next step if it is about a log that was closed for damage.
func MessageOf(err error) string {
	if _, closed := errors.AsType[*events.Loss](err); closed {
		return err.Error() + "; " + WayOutOfDamage
	}
	return err.Error()
}
