//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spool-runtime/spool/bench/peers/internal/workload"
)

// patience bounds one system's round.
const patience = 10 * time.Minute

// measure starts a system twice on one store: for its first turn, and then for the rest.
// It is stopped cleanly each time, so that its files have their final size.
func measure(ctx context.Context, cache string, s system) (got sample, err error) {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	// The cache is on a disk, which a temporary directory may not be.
	dir, err := os.MkdirTemp(cache, "round-")
	if err != nil {
		return got, err
	}
	defer os.RemoveAll(dir)
	r := &rig{system: s, cache: cache, dir: dir}
	if r.log, err = os.Create(filepath.Join(dir, "log")); err != nil {
		return got, err
	}
	defer r.log.Close()
	if err = r.rounds(ctx, &got); err != nil {
		said, _ := os.ReadFile(r.log.Name())
		err = fmt.Errorf("%w\n%s", err, said[max(len(said)-4000, 0):])
	}
	return got, err
}

// rig is one system in one directory.
type rig struct {
	system
	cache, dir string
	log        *os.File
}

func (r *rig) rounds(ctx context.Context, got *sample) error {
	err := os.Mkdir(filepath.Join(r.dir, "store"), 0o700)
	if err == nil && r.prepare != nil {
		err = r.command(ctx, r.prepare).Run()
	}
	if err != nil {
		return err
	}
	syscall.Sync() // what the last system left unwritten is not this one's to wait for
	took, err := r.session(ctx, workload.NewJob("first", 1, 1))
	if err != nil {
		return err
	}
	got[firstTurn] = took[0].Seconds() * 1000
	before := r.size()
	warm, one, many := workload.NewJob("warm", 4, 20), workload.NewJob("one", 1, 200), workload.NewJob("many", 64, 20)
	if took, err = r.session(ctx, warm, one, many); err != nil {
		return err
	}
	got[turnTime] = took[1].Seconds() * 1000 / float64(one.Turns())
	got[throughput] = float64(many.Turns()) / took[2].Seconds()
	got[turnBytes] = float64(r.size()-before) / float64(warm.Turns()+one.Turns()+many.Turns())
	return nil
}

func (r *rig) command(ctx context.Context, args []string) *exec.Cmd {
	places := strings.NewReplacer("$CACHE", r.cache, "$ARCH", strings.Replace(runtime.GOARCH, "amd64", "x64", 1))
	cmd := exec.CommandContext(ctx, places.Replace(args[0]))
	for _, arg := range args[1:] {
		cmd.Args = append(cmd.Args, places.Replace(arg))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, r.log, r.log
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "USER=peers"}, r.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// session starts the system, times each job, and stops it. The first job's time includes the start.
func (r *rig) session(ctx context.Context, jobs ...workload.Job) (took []time.Duration, err error) {
	driver := r.command(ctx, r.driver)
	driver.Stdout = nil
	in, inErr := driver.StdinPipe()
	out, outErr := driver.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	start := time.Now()
	if r.server != nil {
		server := r.command(ctx, r.server)
		if err := server.Start(); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, server.Process.Signal(os.Interrupt), server.Wait()) }()
	}
	if err := driver.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, in.Close(), driver.Wait()) }()
	return drive(in, out, start, jobs)
}

func drive(in io.Writer, out io.Reader, start time.Time, jobs []workload.Job) (took []time.Duration, err error) {
	outcomes := json.NewDecoder(out)
	for _, job := range jobs {
		var outcome workload.Outcome
		if err := errors.Join(json.NewEncoder(in).Encode(job), outcomes.Decode(&outcome)); err != nil {
			return nil, err
		}
		took = append(took, time.Since(start))
		if err := job.Check(outcome); err != nil {
			return nil, err
		}
		start = time.Now()
	}
	return took, nil
}

// size is the length of the files that the system keeps.
func (r *rig) size() (total int64) {
	_ = filepath.WalkDir(filepath.Join(r.dir, r.kept), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
