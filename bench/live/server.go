package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"

	"github.com/spool-runtime/spool/bench/reserve"
)

const (
	llamaBuild = "9222"
	// window is SmolLM2's. Spool is not told: it must learn it from the server.
	window = "8192"
)

// execute runs a program whose output is progress.
func execute(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// installServer returns the path of llama-server.
func installServer(ctx context.Context, cache string) (string, error) {
	if program, err := exec.LookPath("llama-server"); err == nil {
		return program, nil
	}
	prefix := filepath.Join(cache, "llama.cpp-"+llamaBuild)
	program := filepath.Join(prefix, "bin", "llama-server")
	if exists(program) {
		return program, nil
	}
	return program, execute(ctx, "micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", prefix, "llama.cpp="+llamaBuild+"=*cpu*")
}

// installWeights returns the path of a model's GGUF file.
func installWeights(ctx context.Context, cache, repository string) (string, error) {
	weights, venv := filepath.Join(cache, path.Base(repository)+".gguf"), filepath.Join(cache, "venv")
	if exists(weights) {
		return weights, nil
	}
	python := filepath.Join(venv, "bin", "python")
	for _, command := range [][]string{
		{"python3", "-m", "venv", venv},
		{python, "-m", "pip", "install", "--quiet", "--requirement", "bench/live/requirements.txt"},
		{python, "bench/live/convert.py", repository, weights},
	} {
		if err := execute(ctx, command[0], command[1:]...); err != nil {
			return "", err
		}
	}
	return weights, nil
}

// modelArgs returns the flags of llama-server that choose the model.
func modelArgs(ctx context.Context, cache string, o options) ([]string, error) {
	if o.weights != "" {
		return []string{"--model", o.weights}, nil
	}
	weights, err := installWeights(ctx, cache, o.repository)
	return []string{"--model", weights, "--chat-template-file", "bench/live/template.jinja"}, err
}

// server is a running llama-server.
type server struct {
	url   string
	cmd   *exec.Cmd
	ended chan struct{}
}

func startServer(ctx context.Context, o options, logFile string) (*server, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	cache = filepath.Join(cache, "spool-live")
	program, err := installServer(ctx, cache)
	if err != nil {
		return nil, err
	}
	args, err := modelArgs(ctx, cache, o)
	if err != nil {
		return nil, err
	}
	address, err := reserve.Address()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(address) // a reserved one is valid
	args = append(args, "--host", host, "--port", port, "--ctx-size", window, "--parallel", "1", "--temp", "0", "--jinja")
	args = append(args, "--flash-attn", "off") // on a processor, it halves the speed of a reply
	s := &server{url: "http://" + address, cmd: exec.Command(program, args...), ended: make(chan struct{})}
	s.cmd.Stdout, s.cmd.Stderr = log, log
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = s.cmd.Wait() // its log says why
		close(s.ended)
	}()
	for !s.ready() {
		select {
		case <-time.After(time.Second):
		case <-s.ended:
			said, _ := os.ReadFile(logFile)
			return nil, fmt.Errorf("llama-server ended: %s", said[max(len(said)-2000, 0):])
		case <-ctx.Done():
			s.stop()
			return nil, ctx.Err()
		}
	}
	return s, nil
}

func (s *server) ready() bool {
	response, err := http.Get(s.url + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (s *server) stop() {
	_ = s.cmd.Process.Kill() // it may have ended
	<-s.ended
}
