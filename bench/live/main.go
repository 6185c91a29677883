// Command live runs Spool against a real model, which llama-server serves on loopback,
// through each of the three APIs that the server speaks. Run it in the repository's root:
//
//	go run ./bench/live
//
// For each API it gives the spool command a bug to fix, kills it with SIGKILL after its first tool
// call, resumes it, compacts the session, asks a further question and replays every request.
// It fails if Spool does. Whether the model fixed the bug is only reported.
//
// It needs git and Python 3, and micromamba unless llama-server is on the PATH.
// The server and the weights (5 GB on the first run) go into the user's cache directory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

type options struct {
	repository, weights, apis, dir string
}

func main() {
	var o options
	flag.StringVar(&o.repository, "model", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "the SmolLM2 model to download from Hugging Face")
	flag.StringVar(&o.weights, "gguf", "", "serve this file instead, with its own chat template")
	flag.StringVar(&o.apis, "apis", "chat,responses,anthropic", "the APIs to use")
	flag.StringVar(&o.dir, "dir", "", "keep the repositories, the stores and the server's log in this new directory")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "live:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := workDir(o.dir)
	if err != nil {
		return err
	}
	if o.dir == "" {
		defer os.RemoveAll(dir)
	}
	binary := filepath.Join(dir, "spool")
	if err := execute(ctx, "go", "build", "-o", binary, "./cli/spool"); err != nil {
		return fmt.Errorf("%w; run this command in the repository's root", err)
	}
	server, err := startServer(ctx, o, filepath.Join(dir, "llama-server.log"))
	if err != nil {
		return err
	}
	defer server.stop()

	var failures []error
	for api := range strings.SplitSeq(o.apis, ",") {
		fmt.Printf("\n%s\n", api)
		t := trial{binary: binary, home: filepath.Join(dir, api)}
		if err := t.run(ctx, api, server.url); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", api, err))
		}
	}
	return errors.Join(failures...)
}

func workDir(chosen string) (string, error) {
	if chosen == "" {
		return os.MkdirTemp("", "spool-live-")
	}
	if err := os.Mkdir(chosen, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(chosen)
}
