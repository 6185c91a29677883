package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/sandbox"
)

// Launch starts a server's program, as [sandbox.Shell.Spawn] does.
type Launch func(ctx context.Context, program sandbox.Program) (*sandbox.Child, error)

// stdio is the connection to a program. The SDK's own gives up at the first line
// that is not a message, and many servers print a greeting or a log line there.
type stdio struct {
	child   *sandbox.Child
	lines   *bufio.Scanner
	said    tail
	writing sync.Mutex
	// hungUp is set if the program closed a stream before it was told to end.
	hungUp, stopping atomic.Bool
}

func launchStdio(ctx context.Context, s Server, launch Launch) (*stdio, error) {
	c := new(stdio)
	program := sandbox.Program{Argv: append([]string{s.Command}, s.Args...), Dir: s.Dir, Errors: &c.said, Unconfined: s.Unconfined}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		program.Env = append(program.Env, name+"="+s.Env[name])
	}
	var err error
	if c.child, err = launch(ctx, program); err != nil {
		return nil, err
	}
	c.lines = bufio.NewScanner(c.child.Stdout)
	c.lines.Buffer(nil, maxMessage)
	return c, nil
}

func (c *stdio) Connect(context.Context) (sdk.Connection, error) { return c, nil }

func (c *stdio) SessionID() string { return "" }

func (c *stdio) Read(context.Context) (jsonrpc.Message, error) {
	for c.lines.Scan() {
		line := text.Decode(c.lines.Bytes()) // a copy, since a message may keep parts of it
		if message, err := jsonrpc.DecodeMessage(line); err == nil {
			return message, nil
		}
		_, _ = c.said.Write(append(line, '\n'))
	}
	if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("it sent a message of over %d MiB", maxMessage>>20)
	}
	c.lost()
	return nil, io.EOF
}

func (c *stdio) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	n, err := c.child.Stdin.Write(append(line, '\n'))
	if n >= len(line) { // a reader may take a last line without its end
		markSent(ctx)
	}
	if err != nil {
		c.lost()
	}
	return err
}

func (c *stdio) lost() {
	if !c.stopping.Load() {
		c.hungUp.Store(true)
	}
}

func (c *stdio) Close() error {
	c.stopping.Store(true)
	return c.child.Close()
}

func (c *stdio) stop() { _ = c.Close() } // it always returns nil

func (c *stdio) explain(err error) (cause, output string) {
	switch exit := c.child.Wait(); {
	case !c.hungUp.Load():
		cause = err.Error()
	case exit.Code >= 0:
		cause = fmt.Sprintf("it exited with status %d", exit.Code)
	default:
		cause = "it was ended by a signal"
	}
	return cause, c.said.String()
}

// maxTail is how much of a program's standard error an error shows.
const maxTail = 2 << 10

// tail is a writer that keeps the end, with enough before it to hold any secret that reaches into it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 * maxTail
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(len(p)-keep, 0):]...)
	if len(t.kept) > 2*keep {
		t.kept = slices.Delete(t.kept, 0, len(t.kept)-keep)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.kept))
}
