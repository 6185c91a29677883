//go:build !linux && !darwin

package confine

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"syscall"

	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

var errNoMechanism = errors.New("cannot confine commands on " + runtime.GOOS)

func mechanism() string { return "" }

func advice() string { return "it takes Linux or macOS; pass --no-sandbox to go without" }

// Box cannot be opened on this system.
type Box struct{}

// Process cannot be started on this system.
type Process struct{}

// Open always fails.
func Open(context.Context, Limits) (*Box, error) { return nil, errNoMechanism }

func (*Box) Start(Command) (*Process, error)                { return nil, errNoMechanism }
func (*Box) Listen() (net.Listener, error)                  { return nil, errNoMechanism }
func (*Box) Dial(context.Context, uint16) (net.Conn, error) { return nil, errNoMechanism }
func (*Box) BeginJournal(*os.File, journal.Scope) error     { return errNoMechanism }
func (*Box) EndJournal(bool) (func(), error)                { return nil, errNoMechanism }
func (*Box) TempDir() string                                { return "" }
func (*Box) SharesHost() bool                               { return false }
func (*Box) Alive() bool                                    { return false }
func (*Box) Close()                                         {}

func (*Process) Wait() (int, syscall.Signal) { return -1, 0 }
func (*Process) Exceeded() Exceeded          { return ExceededNone }
func (*Process) Terminate()                  {}
func (*Process) Kill() int                   { return 0 }
