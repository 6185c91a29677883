// Package scripted is a model with no intelligence: a function, served over real
// HTTP. Demos and tests use it to run the whole loop, provider client included,
// with no key and no network.
//
// It speaks Anthropic Messages at a path that ends in /messages, OpenAI Responses
// at one that ends in /responses, and Chat Completions at any other. It refuses
// what the real API refuses. The name of the model chooses the rules of a provider,
// and each rule names its source.
package scripted

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

// Script is an [http.Handler]. It should decide from the request alone, since
// after a crash it is asked the same thing again.
type Script func(Request) Reply

// Request is what the script is asked.
type Request struct {
	Model string
	// Tools names the tools that the request declares.
	Tools []string
	// Messages is the conversation as Chat Completions has it, whatever the API.
	Messages []Message
	// Files are the images and PDFs of all the messages, in order.
	Files []File
	// Turn is one more than the number of replies in Messages.
	Turn int
	// Body and HTTP are the request as it arrived.
	Body []byte
	HTTP *http.Request
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Message is one entry of a request.
type Message struct {
	Role    string    `json:"role"`
	Content string    `json:"content"`
	CallID  string    `json:"tool_call_id"`
	Calls   []callRef `json:"tool_calls"`
}

type callRef = struct {
	ID string `json:"id"`
}

// Reply is the script's answer.
type Reply struct {
	// Thinking comes before the text, signed as the API does. A model that always thinks has some by default.
	Thinking string
	Text     string
	Calls    []Call
	// Pace is the pause after each word.
	Pace time.Duration
	// Status, if set, makes the reply an HTTP error whose message is Text.
	Status int
	Header http.Header
	// Finish replaces the finish reason. "length" and "content_filter" are put in each API's own words.
	Finish string
	// Break ends the stream before its finish reason.
	Break bool
	// InputTokens and OutputTokens are the usage to report. With neither, none is reported.
	InputTokens, OutputTokens int
}

// Call is a tool call. An empty ID is sent as such.
type Call struct {
	ID, Tool, Arguments string
}

// exchange is one request in one API.
type exchange interface {
	// read fills in the request from its body, or says why the API refuses it.
	read(*Request) error
	write(*stream, Reply)
}

func (s Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var api exchange = new(chatExchange)
	switch {
	case strings.HasSuffix(r.URL.Path, "/messages"):
		api = new(anthropicExchange)
	case strings.HasSuffix(r.URL.Path, "/responses"):
		api = new(responsesExchange)
	}
	req, err := parse(api, r)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	reply := s(req)
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		refuse(w, reply.Status, reply.Text)
		return
	}
	if reply.Thinking == "" && alwaysThinks.MatchString(req.Model) {
		reply.Thinking = fmt.Sprintf("Scripted thought %d.", req.Turn)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	api.write(&stream{w: w, done: r.Context().Done()}, reply)
}

func parse(api exchange, r *http.Request) (req Request, err error) {
	req = Request{Turn: 1, HTTP: r}
	if req.Body, err = io.ReadAll(r.Body); err != nil {
		return req, err
	}
	if err := api.read(&req); err != nil {
		return req, err
	}
	for _, m := range req.Messages {
		if m.Role == "assistant" {
			req.Turn++
		}
	}
	return req, checkCommon(req)
}

// decode refuses unknown members, as Anthropic ("Extra inputs are not permitted") and OpenAI ("Unknown parameter") do.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":%s}}`, encode(message))
}

type object = map[string]any

// encode is for strings, numbers and parsed JSON, which always encode.
func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

// stream writes server-sent events.
type stream struct {
	w    http.ResponseWriter
	done <-chan struct{}
}

func (s *stream) send(data object) {
	fmt.Fprintf(s.w, "data: %s\n\n", encode(data))
	_ = http.NewResponseController(s.w).Flush() // a client that has gone needs nothing more
}

// sendNamed sends an event that has its type as its name too.
func (s *stream) sendNamed(name string, data object) {
	data["type"] = name
	fmt.Fprintf(s.w, "event: %s\n", name)
	s.send(data)
}

// words sends the text of a reply at its pace, and reports whether the client is still there.
func (s *stream) words(reply Reply, send func(word string)) bool {
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		send(word)
		select {
		case <-s.done:
			return false
		case <-time.After(reply.Pace):
		}
	}
	return true
}
