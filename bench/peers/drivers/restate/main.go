// Command restate is a service and a client of the Restate server on its default ports.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"github.com/spool-runtime/spool/bench/peers/internal/workload"
)

const (
	ingress = "http://127.0.0.1:8080"
	admin   = "http://127.0.0.1:9070"
	service = "127.0.0.1:9080"
)

var client = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

func main() { workload.Main(drive) }

func drive(steps *workload.Steps) error {
	agent := func(ctx restate.Context, s workload.Session) (string, error) {
		return steps.Converse(s, func(step func() string) (string, error) {
			return restate.Run(ctx, func(restate.RunContext) (string, error) { return step(), nil })
		})
	}
	slog.SetLogLoggerLevel(slog.LevelError)
	handler, err := server.NewRestate().Bind(restate.NewService("Agent").Handler("run", restate.NewServiceHandler(agent))).Handler()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", service)
	if err != nil {
		return err
	}
	endpoint := http.Server{Handler: handler, Protocols: new(http.Protocols), ReadHeaderTimeout: time.Minute}
	endpoint.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = endpoint.Serve(listener) }()
	defer endpoint.Close()

	err = workload.Await(func() error {
		return post(admin+"/deployments", map[string]string{"uri": "http://" + service}, new(struct{}))
	})
	if err != nil {
		return err
	}
	return steps.Serve(os.Stdin, os.Stdout, func(s workload.Session) (answer string, err error) {
		// The ingress may open after the admin port. A session that ran twice would show in the count of its steps.
		err = workload.Await(func() error { return post(ingress+"/Agent/run", s, &answer) })
		return answer, err
	})
}

func post(url string, request, response any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	resp, err := client.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	return json.Unmarshal(body, response)
}
