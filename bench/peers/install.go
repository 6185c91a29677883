//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// sources is this directory, from the root of a checkout.
const sources = "bench/peers"

// part installs something in the cache, or finds it there.
type part func(ctx context.Context, cache string) error

func install(ctx context.Context, opts options) error {
	for _, s := range opts.systems {
		fmt.Fprintln(os.Stderr, "installing", s.name)
		for _, need := range s.needs {
			if err := need(ctx, opts.cache); err != nil {
				return fmt.Errorf("cannot install %s, which -only can leave out: %w", s.name, err)
			}
		}
	}
	return nil
}

func execute(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, out)
	}
	return nil
}

func spoolDriver(ctx context.Context, cache string) error {
	return execute(ctx, sources, "env", "CGO_ENABLED=0", "go", "build", "-o", cache+"/bin/", "./spool")
}

// goDriver builds in the drivers' own module, which keeps the peers out of Spool's.
func goDriver(name string) part {
	return func(ctx context.Context, cache string) error {
		return execute(ctx, sources+"/drivers", "env", "CGO_ENABLED=0", "go", "build", "-o", cache+"/bin/", "./"+name)
	}
}

func conda(name, version string) part {
	return func(ctx context.Context, cache string) error {
		prefix := filepath.Join(cache, name)
		if _, err := os.Stat(prefix + "/installed"); err == nil {
			return nil
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		if err := execute(ctx, "", "micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", "--prefix="+prefix, name+"="+version); err != nil {
			return err
		}
		return os.WriteFile(prefix+"/installed", nil, 0o666)
	}
}

// npm copies a directory to the cache, and installs its packages there without running their scripts.
func npm(dir string) part {
	return func(ctx context.Context, cache string) error {
		from, to := filepath.Join(sources, dir), filepath.Join(cache, dir)
		lock, err := os.ReadFile(from + "/package-lock.json")
		if err == nil {
			err = os.MkdirAll(to, 0o777)
		}
		if err == nil {
			err = execute(ctx, "", "cp", "-R", from+"/.", to)
		}
		if installed, _ := os.ReadFile(to + "/installed"); err != nil || bytes.Equal(installed, lock) {
			return err
		}
		if err := execute(ctx, to, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"); err != nil {
			return err
		}
		return os.WriteFile(to+"/installed", lock, 0o666)
	}
}
