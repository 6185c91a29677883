package tree_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events/text/tree"
)

func TestYAMLAndJSONGiveTheSameTree(t *testing.T) {
	t.Parallel()
	want := []tree.Node{
		{Key: "Name", Line: 2, Kind: tree.Scalar, Text: "a", Exact: " a ", IsString: true},
		{Key: "version", Line: 3, Kind: tree.Scalar, Text: "1.10", Exact: "1.10"},
		{Key: "list", Line: 4, Kind: tree.List, Children: []tree.Node{{Line: 5, Kind: tree.Scalar, Text: "true", Exact: "true"}, {Line: 6}}},
		{Key: "list", Line: 7, Kind: tree.Mapping},
	}
	documents, err := tree.ParseYAML("---\nName: ' a '\nversion: &v 1.10 # note\nlist:\n- true\n- null\nlist: {}\n", tree.Limits{Tokens: 100})
	if err != nil || len(documents) != 1 {
		t.Fatalf("got %+v, %v", documents, err)
	}
	if diff := cmp.Diff(want, documents[0].Children); diff != "" {
		t.Errorf("YAML (-want +got):\n%s", diff)
	}
	root, err := tree.ParseJSON("{\n\"Name\": \" a \",\n\"version\": 1.10, // note\n\"list\": [\ntrue,\nnull,],\n\"list\":\n{}} // end")
	if diff := cmp.Diff(want, root.Children); err != nil || diff != "" {
		t.Errorf("JSON: %v (-want +got):\n%s", err, diff)
	}
}

func TestEachLimitHoldsAtItsValue(t *testing.T) {
	t.Parallel()
	const source = "a:\n  key: [b, c]\n"
	if _, err := tree.ParseYAML(source, tree.Limits{Tokens: 9, Entries: 4, Depth: 3, KeyLength: 3}); err != nil {
		t.Error(err)
	}
	for want, limits := range map[string]tree.Limits{
		"line 2: the file has over 8 keys": {Tokens: 8},
		"line 2: there are over 3 keys":    {Entries: 3},
		"line 2: this is nested over 2":    {Depth: 2},
		"line 2: a key is over 2 bytes":    {KeyLength: 2},
	} {
		if _, err := tree.ParseYAML(source, limits); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", limits, err, want)
		}
	}
}
