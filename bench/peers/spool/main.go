// Command spool drives Spool through its public API, with the embedded server, which syncs every message.
// Given a directory, it keeps projections there all the while, as `spool serve` does.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spool-runtime/spool/bench/peers/internal/workload"
	"github.com/spool-runtime/spool/projections/store"
)

func main() { workload.Main(drive) }

func drive(steps *workload.Steps) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	rt, err := open(ctx, steps)
	if err != nil {
		return err
	}
	defer rt.Close()
	if len(os.Args) == 1 {
		return serve(ctx, rt, steps)
	}
	projector := store.NewServer(os.Args[1], rt.Store(), slog.Default())
	stopped := make(chan error, 1)
	go func() { stopped <- projector.Run(ctx) }()
	if err = serve(ctx, rt, steps); err == nil {
		// A view has every commit, so the size of the directory is that of all the turns.
		err = projector.View(ctx, func(*store.DB) error { return nil })
	}
	stop()
	return errors.Join(err, <-stopped)
}
