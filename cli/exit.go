package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitWaiting     = 3
	exitLimit       = 4
	exitInterrupted = 130

	maxErrorLength = 2000
	maxQuotedValue = 200
)

// exitError is an error that knows how the process ends.
type exitError struct {
	status  int
	code    events.Code
	message string
	// inJSON says that the JSON output already holds it.
	inJSON bool
}

func (e *exitError) Error() string { return e.message }

// exit reports an error in one line, and returns the exit status.
func (a *app) exit(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && len(bad.GetValue()) > maxQuotedValue {
		// The whole value would push the reason out of the line.
		err = fmt.Errorf("invalid argument %.*q… for %q flag: %w", maxQuotedValue, bad.GetValue(), "--"+bad.GetFlag().Name, bad.Unwrap())
	}
	if !a.started {
		// Parsing stops at the first mistake, which may come before --json.
		a.json = a.json || slices.Contains(os.Args, "--json") || slices.Contains(os.Args, "--stream-json")
		if !errors.Is(err, events.ErrInvalid) {
			err = events.Invalidf("%s (see `%s --help`)", strings.TrimSpace(err.Error()), cmd.CommandPath())
		}
	}
	e := classify(err)
	message := screen.Clip(e.message, maxErrorLength)
	switch {
	case message == "":
	case !a.json:
		a.progress.Line(screen.Red, "spool: %s", message)
	case !e.inJSON:
		a.out.JSON(struct {
			Error events.Failure `json:"error"`
		}{events.Failure{Code: e.code, Message: events.Text(message)}})
	}
	return e.status
}

func classify(err error) *exitError {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e
	}
	e := &exitError{code: report.CodeOf(err), message: report.MessageOf(err)}
	e.status = statusOf(e.code)
	switch e.code {
	case report.NotFound:
		e.message += "; `spool ls` lists the sessions"
	case report.Interrupted:
		e.status, e.message = exitInterrupted, "interrupted"
	}
	return e
}

// verdict returns nil for a run that completed. The summary and its approvals are the caller's to print.
func verdict(s projections.Summary) error {
	switch {
	case s.Status == events.StatusCompleted && !s.Stop.Whole(): // the first release recorded such runs
		return &exitError{status: exitFailed, inJSON: true, message: fmt.Sprintf("the answer of session %s is not whole (%s): ask for it again", s.Session, s.Stop)}
	case s.Status == events.StatusCompleted:
		return nil
	case len(s.Approvals) > 0 || len(s.Waits) > 0:
		return &exitError{status: exitWaiting, inJSON: true}
	case s.Status == events.StatusWaiting:
		return &exitError{status: exitWaiting, inJSON: true,
			message: fmt.Sprintf("session %s is waiting where a fork or a rewind left it: `spool resume %[1]s` runs it", s.Session)}
	case s.Kind.RunsScript() && s.Error == nil:
		return &exitError{status: exitInterrupted, inJSON: true,
			message: fmt.Sprintf("the workflow was stopped; `spool workflow resume %s` reuses its finished agents", s.Session)}
	case s.Error == nil:
		return &exitError{status: exitInterrupted, inJSON: true,
			message: fmt.Sprintf("the run was cancelled; `spool resume %s` carries on", s.Session)}
	case s.Kind.RunsScript() && s.Agents > 0:
		return &exitError{status: statusOf(s.Error.Code), inJSON: true,
			message: fmt.Sprintf("workflow %s failed: %s; `spool workflow resume %[1]s` reuses its finished agents", s.Session, s.Error.Message)}
	}
	return &exitError{status: statusOf(s.Error.Code), inJSON: true, message: fmt.Sprintf("session %s failed: %s", s.Session, s.Error.Message)}
}

func statusOf(code events.Code) int {
	switch code {
	case events.CodeMaxTurns, events.CodeTokenBudget, events.CodeMaxUSD, events.CodeNamespaceBudget, events.CodeContextTooLarge, events.CodeTooManyAgents,
		events.CodeReplyCutOff:
		return exitLimit
	case report.Invalid, report.NotFound:
		return exitUsage
	default:
		return exitFailed
	}
}
