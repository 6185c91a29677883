// Command temporal is a worker and a client of the Temporal server on its default port.
package main

import (
	"context"
	"log/slog"
	"net"
	"os"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/spool-runtime/spool/bench/peers/internal/workload"
)

const (
	address = "127.0.0.1:7233"
	queue   = "peers"
)

func main() { workload.Main(drive) }

func drive(steps *workload.Steps) error {
	ctx := context.Background()
	slog.SetLogLoggerLevel(slog.LevelWarn)
	temporal, err := connect(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	w := worker.New(temporal, queue, worker.Options{})
	w.RegisterWorkflow(agent)
	for name, step := range map[string]func(string, int) string{"model": steps.Model, "tool": steps.Tool} {
		run := func(session string, turn int) (string, error) { return step(session, turn), nil }
		w.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: name})
	}
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	return steps.Serve(os.Stdin, os.Stdout, func(s workload.Session) (answer string, err error) {
		run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: s.ID, TaskQueue: queue, EnableEagerStart: true}, agent, s)
		if err == nil {
			err = run.Get(ctx, &answer)
		}
		return answer, err
	})
}

// agent uses activities, because local activities are not stored step by step.
func agent(ctx workflow.Context, s workload.Session) (string, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	var transcript []string
	for turn := 1; turn <= s.Turns; turn++ {
		for _, name := range []string{"model", "tool"} {
			var result string
			if err := workflow.ExecuteActivity(ctx, name, s.ID, turn).Get(ctx, &result); err != nil {
				return "", err
			}
			transcript = append(transcript, result)
		}
	}
	return workload.Digest(transcript), nil
}

// connect waits for the port before it dials, since gRPC would back off for a second.
func connect(ctx context.Context) (temporal client.Client, err error) {
	err = workload.Await(func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		_ = conn.Close()
		temporal, err = client.DialContext(ctx, client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.Default())})
		return err
	})
	if err != nil {
		return nil, err
	}
	return temporal, workload.Await(func() error {
		_, err := temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: client.DefaultNamespace})
		return err
	})
}
