package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestManual runs testdata/*.txtar. testdata/README.md describes their model and commands.
func TestManual(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, RequireUniqueNames: true, Setup: setUpScript, Condition: condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": positive(cmdStatus), "fails": positive(cmdFails), "fields": positive(cmdFields), "nats": positive(cmdNATS),
			"await": positive(cmdAwait), "bytes": positive(cmdBytes), "garble": positive(cmdGarble), "nowhere": positive(cmdNowhere),
			"start": positive(cmdStart), "interrupt": positive(cmdInterrupt), "keep": positive(cmdKeep), "example": positive(cmdExample),
		},
	})
}

func condition(name string) (bool, error) {
	if name != "confined" {
		return false, errors.New("the only condition of ours is confined")
	}
	return confined(), nil
}

func setUpScript(env *testscript.Env) error {
	model, err := manualModel(env.WorkDir)
	if err != nil {
		return err
	}
	server := httptest.NewServer(model)
	env.Defer(server.Close)
	dead, release, err := deadAddress()
	if err != nil {
		return err
	}
	env.Defer(release)
	env.Vars = append(env.Vars, cleanEnv(env.WorkDir)...)
	// The scripts start about a thousand processes, which a binary without the race detector does in a quarter of the time.
	if dir := os.Getenv("SPOOL_TEST_BIN"); dir != "" {
		env.Vars = append(env.Vars, "PATH="+dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	}
	env.Vars = append(env.Vars, "OPENAI_BASE_URL="+server.URL+"/v1", "ANTHROPIC_BASE_URL="+server.URL, "DEAD="+dead,
		"SITE="+server.Listener.Addr().String(), "NATS_PASSWORD="+natsPassword)
	env.Values[jobsKey{}] = &jobs{env: env.Vars, running: map[string]*exec.Cmd{}}
	return nil
}

func positive(cmd func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		cmd(ts, args)
	}
}

func wantStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("the exit status is %d, want %s", got, want)
	}
}

func cmdStatus(ts *testscript.TestScript, args []string) {
	wantStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func cmdFails(ts *testscript.TestScript, args []string) {
	status, code, message, command := args[0], args[1], regexp.MustCompile(args[2]), args[3:]

	wantStatus(ts, ts.Exec(command[0], append(command[1:len(command):len(command)], "--json")...), status)
	var result struct {
		Error struct{ Code, Message string }
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &result))
	if result.Error.Code != code || !message.MatchString(result.Error.Message) || ts.ReadFile("stderr") != "" {
		ts.Fatalf("want a JSON error with code %s that matches %s, and nothing else", code, message)
	}
	asJSON := ts.ReadFile("stdout")

	wantStatus(ts, ts.Exec(command[0], command[1:]...), status)
	line := ts.ReadFile("stderr")
	if !strings.HasPrefix(line, "spool: ") || strings.Count(line, "\n") != 1 || !message.MatchString(line) || ts.ReadFile("stdout") != "" {
		ts.Fatalf("want one line on standard error that matches %s, and nothing else", message)
	}
	if strings.Contains(asJSON+line, secretMark) {
		ts.Fatalf("the error shows a secret")
	}
}

// secretMark is part of every password and key in the scripts.
const secretMark = "hunter2"

func cmdFields(ts *testscript.TestScript, paths []string) {
	if ts.ReadFile("stdout") == "" {
		ts.Fatalf("there is no output")
	}
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		for _, path := range paths {
			value := json.RawMessage(line)
			for name := range strings.SplitSeq(path, ".") {
				var object map[string]json.RawMessage
				ts.Check(json.Unmarshal(value, &object))
				value = object[name]
				if value == nil {
					ts.Fatalf("there is no %s in %s", path, line)
				}
			}
		}
	}
}

func cmdKeep(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func cmdNATS(ts *testscript.TestScript, args []string) {
	var store string
	if len(args) > 1 {
		store = ts.MkAbs(args[1])
	}
	address, stop, err := startNATS(store)
	ts.Check(err)
	ts.Defer(stop)
	ts.Setenv(args[0], address)
}

func cmdAwait(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	if !eventually(func() bool { return pattern.MatchString(ts.ReadFile(args[1])) }) {
		ts.Fatalf("%s never matched %s:\n%s", args[1], args[0], ts.ReadFile(args[1]))
	}
}

func cmdBytes(ts *testscript.TestScript, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	times := 1
	if len(args) > 2 {
		times, err = strconv.Atoi(args[2])
		ts.Check(err)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), bytes.Repeat([]byte(text), times), 0o600))
}

func eachFile(ts *testscript.TestScript, dir string, visit func(path string)) {
	files := 0
	ts.Check(filepath.WalkDir(ts.MkAbs(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files++
			visit(path)
		}
		return err
	}))
	if files == 0 {
		ts.Fatalf("%s has no files", dir)
	}
}

func cmdGarble(ts *testscript.TestScript, args []string) {
	eachFile(ts, args[0], func(path string) { ts.Check(os.WriteFile(path, bytes.Repeat([]byte("garbage\xff"), 100), 0o600)) })
}

func cmdNowhere(ts *testscript.TestScript, args []string) {
	eachFile(ts, args[1], func(path string) {
		if strings.Contains(path+ts.ReadFile(path), args[0]) {
			ts.Fatalf("%s holds %s", path, args[0])
		}
	})
}

// jobs are a script's background commands. Unlike testscript's own, their output
// can be read while they run, and their exit status can be checked.
type jobs struct {
	env     []string
	running map[string]*exec.Cmd
}

type jobsKey struct{}

func cmdStart(ts *testscript.TestScript, args []string) {
	create := func(name string) *os.File {
		f, err := os.Create(ts.MkAbs(name))
		ts.Check(err)
		ts.Defer(func() { f.Close() })
		return f
	}
	all := ts.Value(jobsKey{}).(*jobs)
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), all.env, create(args[0]+".out"), create(args[0]+".err")
	ts.Check(cmd.Start())
	ts.Defer(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	all.running[args[0]] = cmd
}

func cmdInterrupt(ts *testscript.TestScript, args []string) {
	cmd := ts.Value(jobsKey{}).(*jobs).running[args[0]]
	ts.Check(cmd.Process.Signal(os.Interrupt))
	wantStatus(ts, cmd.Wait(), args[1])
}
