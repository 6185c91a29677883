package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// manualModel is the scripted model of the txtar files.
func manualModel(dir string) (http.Handler, error) {
	var replies map[string][]scripted.Reply
	data, err := os.ReadFile(filepath.Join(dir, "scripted.yaml"))
	if err == nil {
		err = yaml.UnmarshalWithOptions(data, &replies, yaml.Strict())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/feed", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"id": "a", "by": "anthropic"}]`) })
	mux.Handle("/v1/messages", scripted.Script(describeBlocks))
	mux.Handle("/v1/chat/completions", scripted.Script(func(req scripted.Request) scripted.Reply {
		if key := req.HTTP.Header.Get("Authorization"); strings.Contains(key, "wrong") {
			return scripted.Reply{Status: http.StatusUnauthorized, Text: "Incorrect API key provided: " + key}
		}
		var said string
		var since int
		for _, m := range req.Messages {
			switch {
			case m.Role == "user" && !strings.HasPrefix(m.Content, "[UPDATE FROM THE RUNTIME]"):
				said, since = m.Content, 0
			case m.Role == "assistant":
				since++
			}
		}
		if since < len(replies[said]) {
			return replies[said][since]
		}
		return scripted.Reply{Text: fmt.Sprintf("scripted turn %d heard %+q", req.Turn, said)}
	}))
	return mux, nil
}

// describeBlocks answers in the Messages format with the kinds of block that it was sent.
func describeBlocks(req scripted.Request) scripted.Reply {
	var body struct {
		Messages []struct{ Content []struct{ Type string } }
	}
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return scripted.Reply{Status: http.StatusBadRequest, Text: err.Error()}
	}
	text := "scripted anthropic saw"
	for _, m := range body.Messages {
		for _, block := range m.Content {
			text += " " + block.Type
		}
	}
	return scripted.Reply{Text: text, InputTokens: 1, OutputTokens: 1}
}
