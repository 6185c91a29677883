package cli_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	// A marked example follows a comment that names the file of its test.
	markedExample = regexp.MustCompile("(?s)(?:Save this as `([^`]+)`:\\s+)?<!-- tested: (\\S+) -->\n```\\w+\n(.*?)```")
	markdownLink  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor   = regexp.MustCompile(`[^\w\- ]`)
	pathOfPage    = regexp.MustCompile(`\bdocs/[a-z/-]+\.md(#[\w-]+)?`)
)

// example is a marked block of code in the manual.
type example struct {
	saveAs string // the file that the page tells the reader to put it in, if any
	test   string // the file of the test that runs it, from the repository's root
	code   string
}

func markedExamples(page string) []example {
	var all []example
	for _, match := range markedExample.FindAllStringSubmatch(page, -1) {
		all = append(all, example{saveAs: match[1], test: match[2], code: match[3]})
	}
	return all
}

// cmdExample does with a page's Nth marked example what a reader would: it saves a file, or runs commands.
func cmdExample(ts *testscript.TestScript, args []string) {
	page, err := os.ReadFile(filepath.Join("..", "docs", args[0]))
	ts.Check(err)
	number, err := strconv.Atoi(args[1])
	ts.Check(err)
	all := markedExamples(string(page))
	if number < 1 || number > len(all) {
		ts.Fatalf("%s has %d marked examples", args[0], len(all))
	}
	chosen := all[number-1]
	if chosen.saveAs == "" {
		ts.Check(ts.Exec("sh", "-ec", chosen.code))
		return
	}
	name := ts.MkAbs(chosen.saveAs)
	ts.Check(os.MkdirAll(filepath.Dir(name), 0o700))
	ts.Check(os.WriteFile(name, []byte(chosen.code), 0o600))
}

func readText(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEachGuideStartsWithATestedExample(t *testing.T) {
	t.Parallel()
	guides, err := filepath.Glob("../docs/guides/*.md")
	if err != nil || len(guides) == 0 {
		t.Fatalf("found no guides: %v", err)
	}
	for _, name := range guides {
		before, _, _ := strings.Cut(readText(t, name), "```")
		if !strings.Contains(before, "<!-- tested: ") || strings.Contains(before, "\n## ") {
			t.Errorf("%s does not start with a marked example", name)
		}
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, name := range append(guides, "../docs/tutorial.md") {
		page := strings.TrimPrefix(name, "../docs/")
		text := readText(t, name)
		all := markedExamples(text)
		if marks := strings.Count(text, "<!-- tested: "); marks != len(all) {
			t.Errorf("%s has %d marks, of which %d stand directly above a block", page, marks, len(all))
		}
		for i, marked := range all {
			// A Go test reads the page, unless the page quotes the test.
			want := "docs/" + page
			switch {
			case strings.HasSuffix(marked.test, ".txtar"):
				want = fmt.Sprintf("example %s %d", page, i+1)
			case strings.HasSuffix(marked.test, "example_test.go"):
				want = words(marked.code)
			}
			if !strings.Contains(words(readText(t, filepath.Join("..", marked.test))), want) {
				t.Errorf("%s does not run example %d of %s: it lacks %q", marked.test, i+1, page, want)
			}
		}
	}
}

func TestCIRunsTheTestCommandOfTheREADME(t *testing.T) {
	t.Parallel()
	command := regexp.MustCompile(`(?m)^go test [^#\n]*[^#\s]`).FindString(readText(t, "../README.md"))
	if command == "" || !slices.Contains(strings.Split(readText(t, "../.ci/run"), "\n"), command) {
		t.Errorf(".ci/run has no line %q", command)
	}
}

// TestEveryLinkToTheManualLeadsSomewhere checks the links in Markdown, and the pages that other files name.
func TestEveryLinkToTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	checked := 0
	err := filepath.WalkDir("..", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "node_modules", "dist"}, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular(), strings.HasSuffix(name, "_test.go"):
			return nil
		}
		for _, target := range linkTargets(name, readText(t, name)) {
			checked++
			if err := checkLink(target); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Errorf("checked %d links, with the error %v", checked, err)
	}
}

// linkTargets gives what a file refers to, as paths from this directory with their anchors.
func linkTargets(name, text string) []string {
	var targets []string
	if filepath.Ext(name) != ".md" {
		for _, page := range pathOfPage.FindAllString(text, -1) {
			targets = append(targets, filepath.Join("..", page))
		}
		return targets
	}
	for _, match := range markdownLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		switch link := match[1]; {
		case strings.HasPrefix(link, "#"):
			targets = append(targets, name+link)
		case !strings.Contains(link, "://"):
			targets = append(targets, filepath.Join(filepath.Dir(name), link))
		}
	}
	return targets
}

func checkLink(target string) error {
	name, anchor, _ := strings.Cut(target, "#")
	if anchor == "" {
		_, err := os.Stat(name)
		return err
	}
	page, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(string(page), ""), -1) {
		title := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		if strings.ReplaceAll(title, " ", "-") == anchor {
			return nil
		}
	}
	return fmt.Errorf("%s has no heading for #%s", name, anchor)
}
