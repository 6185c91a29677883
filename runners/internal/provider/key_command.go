package provider

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

const (
	// keyLifetime is how long a key is used before its command is run again. Cloud tokens last for 15 minutes or more.
	keyLifetime = 5 * time.Minute
	keyTimeout  = time.Minute
	maxKeySize  = 16 << 10
)

// keyCommand gets short-lived keys. Sessions that need one at the same time share one run of the command.
type keyCommand struct {
	script  string
	running *semaphore.Weighted
	latest  atomic.Pointer[issuedKey]
}

type issuedKey struct {
	text string
	at   time.Time
}

func newKeyCommand(script string) *keyCommand {
	c := &keyCommand{script: script, running: semaphore.NewWeighted(1)}
	c.latest.Store(new(issuedKey))
	return c
}

// key returns the latest key, unless that is old or is the one that the provider has refused.
func (c *keyCommand) key(ctx context.Context, refused string) (string, error) {
	if err := c.running.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.running.Release(1)
	if latest := c.latest.Load(); latest.text != refused && time.Since(latest.at) < keyLifetime {
		return latest.text, nil
	}
	text, err := c.run(ctx)
	if err == nil {
		c.latest.Store(&issuedKey{text, time.Now()})
	}
	return text, err
}

func (c *keyCommand) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.script)
	// Not the working directory, where an agent can write what a relative path would name.
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	stdout, stderr := &excerpt.HeadWriter{Limit: maxKeySize + 1}, &excerpt.HeadWriter{Limit: maxKeySize}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err := cmd.Run()
	key := strings.TrimSpace(stdout.String())
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("it took over %s", keyTimeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("%w: %s", err, stderr)
	case key == "" || len(key) > maxKeySize || !fitsHeader(key):
		return "", fmt.Errorf("it must print the key alone, on one line of at most %d KiB", maxKeySize>>10)
	}
	return key, nil
}
