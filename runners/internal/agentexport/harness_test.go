package agentexport_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/agentexport"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir string, content files) string {
	t.Helper()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func archive(t *testing.T, name string) files {
	t.Helper()
	a, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	must(t, err)
	content := files{}
	for _, f := range a.Files {
		content[f.Name] = string(f.Data)
	}
	return content
}

// tree has the regular files below a directory, and the empty directories with a / at the end.
func tree(t *testing.T, dir string) files {
	t.Helper()
	content := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, err := os.ReadFile(filepath.Join(dir, name))
			content[name] = string(data)
			return err
		}
		if inside, _ := os.ReadDir(filepath.Join(dir, name)); err == nil && entry.IsDir() && len(inside) == 0 && name != "." {
			content[name+"/"] = ""
		}
		return err
	}))
	return content
}

const leadFile = ".spool/agents/lead.md"

// sample returns the sample project, with no children for a runtime that has none.
func sample(t *testing.T, runtime guard.Runtime) files {
	t.Helper()
	content := archive(t, "project")
	if runtime == guard.Hermes {
		content[leadFile] = strings.Replace(content[leadFile], "children:", "# children:", 1)
	}
	return content
}

// request exports lead from a trusted project.
func request(t *testing.T, project files, runtime guard.Runtime, dir string) agentexport.Request {
	t.Helper()
	trusted := events.Settings{Permissions: events.Permissions{Trusted: true}}
	return agentexport.Request{Sources: prompt.Sources{Workspace: write(t, t.TempDir(), project), Settings: trusted}, Slug: "lead", Runtime: runtime, Dir: dir}
}

func export(t *testing.T, req agentexport.Request) agentexport.Result {
	t.Helper()
	result, err := agentexport.Export(req)
	must(t, err)
	return result
}

func warnings(result agentexport.Result) string {
	var all strings.Builder
	for _, warning := range result.Warnings {
		all.WriteString(string(warning) + "\n")
	}
	return all.String()
}

func wantIn(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.1500s", what, part, text)
		}
	}
}

func wantOut(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s has %q:\n%.1500s", what, part, text)
		}
	}
}
