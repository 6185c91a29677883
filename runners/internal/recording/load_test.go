package recording_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/recording"
)

const (
	prompt  = `{"role":"user","content":"café 😀"}`
	answer  = `{"role":"assistant","content":"a\r\nb"}`
	rollout = `{"responses_create_params":{"input":[` + prompt + `]},"response":{"output":[` + answer + `]}}`
)

func TestLayoutsAndEncodings(t *testing.T) {
	const lines = prompt + "\n" + answer + "\n"
	const want = "openai-chat\nturn 1\n  user \"café 😀\"\n  text \"a\\r\\nb\"\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(lines)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, file := range map[string]string{
		"lines":             lines,
		"no final newline":  strings.TrimSpace(lines),
		"CRLF, blank lines": "\r\n" + prompt + "\r\n \r\n" + answer + "\r\n\r\n",
		"BOM":               "\uFEFF" + lines,
		"BOM at each seam":  "\uFEFF" + prompt + "\n\uFEFF" + answer,
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
		"list":              "[" + prompt + "," + answer + "]",
		"list in a list":    "[[" + prompt + "," + answer + "]]",
		"object":            `{"messages":[` + prompt + "," + answer + "]}",
		"object in a list":  `[{"input":[` + prompt + "," + answer + "]}]",
		"trajectory":        `{"trajectory":[` + prompt + "," + answer + "]}",
		"indented values":   strings.NewReplacer("{", "{\n\t", ",", ",\n\t", "}", "\n}").Replace(lines),
	} {
		t.Run(name, func(t *testing.T) {
			// The name is another format's, and must not matter.
			path := filepath.Join(t.TempDir(), "run.traj")
			if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
				t.Fatal(err)
			}
			rec, err := recording.Load(path)
			if err != nil {
				t.Fatal(err)
			}
			if got := describe(rec); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func checkRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, events.ErrInvalid) {
		t.Fatalf("got %v, want ErrInvalid", err)
	}
	if got := err.Error(); !strings.Contains(got, want) || !strings.Contains(got, "; ") || strings.Contains(got, "\n") {
		t.Errorf("got %q, want one line with %q and a next step", got, want)
	}
}

func TestBadContent(t *testing.T) {
	for _, c := range []struct{ name, file, want string }{
		{"empty", "", "the file is empty"},
		{"blank", "\uFEFF \r\n", "the file is empty"},
		{"prose", "\nhello\n", "line 2 is not a JSON object or list"},
		{"log line", prompt + "\nWarning: x\n" + answer, "line 2 is not a JSON object or list"},
		{"syntax", "[\n" + prompt + ",\n" + answer + ",\n]", "line 4 is not JSON"},
		{"syntax in a line", prompt + "\n\n{'role':1}\n", "line 3 is not JSON"},
		{"last line cut", prompt + "\n" + answer[:20], "line 2 is cut off"},
		{"middle line cut in a string", prompt + "\r\n" + answer[:12] + "\r\n" + answer, "line 2 is cut off"},
		{"first line cut before a value", prompt[:8] + "\n" + answer + "\n" + answer, "line 1 is cut off"},
		{"cut in a character", answer + "\n" + prompt[:len(prompt)-4], "line 2 is cut off"},
		{"document cut", "[\n" + prompt + "\n,\n" + answer[:20] + "\n", "the file is cut off at line 4"},
		{"Latin-1", answer + "\n" + `{"role":"user","content":"caf` + "\xe9\"}\n", "line 2 is not UTF-8"},
		{"gzip", "\x1f\x8b\x08\x00", "unpack the file"},
		{"unknown object", `{"name":"x"}`, "the format is unknown; give a NeMo Gym rollout, a SWE-agent .traj, a Claude Code session"},
		{"unknown list", `[1,null,"x"]`, "the format is unknown"},
		{"other steps", `{"steps":[{"run":"make"}]}`, "the format is unknown"},
		{"empty list", `[]`, "no model reply"},
		{"only a prompt", prompt, "no model reply"},
		{"only an empty reply", prompt + `{"role":"assistant","content":null}`, "no model reply"},
		{"rollout not run", `{"responses_create_params":{"input":[` + prompt + `]},"response":null}`, "no model reply"},
		{"wrong type", prompt + "\n" + `{"role":"assistant","tool_calls":"x"}`, `line 2: field "tool_calls" must be a list, found string`},
		{"wrong item", `{"messages":[` + prompt + `,3]}`, "messages item 2: the value must be an object, found number"},
		{"wrong item field", `{"input":[{"type":"reasoning"},{"role":1}]}`, `input item 2: field "role" must be a string`},
		{"rollouts", "\n" + rollout + "\n" + rollout + "\n", "holds 2 recordings; pick a line, such as line 2 with: sed -n '2p' FILE"},
		{"lists", "[" + answer + "]\n[" + answer + "]", "holds 2 recordings; pick a line"},
		{"list of rollouts", "[" + rollout + "," + rollout + "]", "jq '.[0]' FILE"},
		{"indented rollouts", strings.ReplaceAll(rollout+rollout, "{", "{\n"), "jq -s '.[0]' FILE"},
		{"rollout and more", rollout + "\n" + answer, "line 1 is a whole recording, but the file holds more"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := recording.Parse([]byte(c.file))
			checkRefusal(t, err, c.want)
		})
	}
}

func TestLong_TextLimit(t *testing.T) {
	file := func(size int) []byte {
		return []byte(`{"role":"assistant","tool_calls":[{"name":"t"}]}` + "\n" + `{"role":"tool","content":"` + strings.Repeat("x", size) + `"}`)
	}
	if got := len(mustParse(t, file(events.MaxTextSize)).Turns[0].Results[0].Output); got != events.MaxTextSize {
		t.Errorf("a result at the limit has %d bytes", got)
	}
	_, err := recording.Parse(file(events.MaxTextSize + 1))
	checkRefusal(t, err, "line 2: a tool result has 16777217 bytes, over the limit of 16 MiB")
}

func TestBadPaths(t *testing.T) {
	dir := t.TempDir()
	sized := func(name string, size int64) string {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for path, want := range map[string]string{
		filepath.Join(dir, "absent"):       "absent: no such file",
		filepath.Join(dir, "a\nb"):         `a\nb": `,
		dir:                                dir + ": it is a directory",
		sized("empty", 0):                  "empty: the file is empty",
		sized("huge", recording.MaxSize+1): "huge: the file is over the limit of 256 MiB",
	} {
		_, err := recording.Load(path)
		checkRefusal(t, err, want)
	}
}
