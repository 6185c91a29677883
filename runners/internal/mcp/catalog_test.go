package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spool-runtime/spool/guard"
)

func TestNames(t *testing.T) {
	for original, want := range map[string]string{"git-hub": "git-hub", "my.files": "my_files", "a__b": "a_b", "a_": "a"} {
		equal(t, serverName(original), want)
	}
	long := strings.Repeat("a", 70)
	server := serverName(long)
	equal(t, serverName(server), server)
	distinct := map[string]bool{}
	for _, name := range toolNames(server, []string{"a_b", "a.b", "a/b", "c.d", long, long + "b"}) {
		distinct[name] = true
		if len(name) > 64 || forbidden.MatchString(name) {
			t.Errorf("%q is not a valid name", name)
		}
	}
	if prefix := "mcp__" + server + "__"; len(distinct) != 6 || !distinct[prefix+"a_b"] || !distinct[prefix+"c_d"] {
		t.Errorf("the names are %v", distinct)
	}
}

func TestSchemasBecomePortable(t *testing.T) {
	argument := func(schema string) string { return `{"properties":{"a":` + schema + `},"type":"object"}` }
	for schema, want := range map[string]string{
		`null`:                                    `{"properties":{},"type":"object"}`,
		`{"$schema":"draft-07","required":[]}`:    `{"properties":{},"type":"object"}`,
		argument(`{"type":["string","null"]}`):    argument(`{"anyOf":[{"type":"string"},{"type":"null"}]}`),
		argument(`{"type":"array"}`):              argument(`{"items":{"description":"Any JSON value."},"type":"array"}`),
		argument(`{"items":[{"type":"string"}]}`): argument(`{"items":{"anyOf":[{"type":"string"}]}}`),
		argument(`{"minimum":1,"exclusiveMinimum":true,"required":true,"type":"int"}`): argument(`{"exclusiveMinimum":1}`),
		argument(`{"$ref":"https://a.example/s","title":"A"}`):                         argument(`{"title":"A"}`),
		argument(`{"$ref":"#"}`): argument(`{"$ref":"#"}`),
		`{"oneOf":[` + argument(`{"const":1}`) + `,` + argument(`{"const":2}`) + `]}`: argument(`{"anyOf":[{"const":1},{"const":2}]}`),
		`{"allOf":[{"properties":{"a":{"const":1}},"required":["a","a"]}]}`:           `{"properties":{"a":{"const":1}},"required":["a"],"type":"object"}`,

		`{"type":"string"}`:                                                            "does not describe an object",
		`{"properties":{"a b":{}}}`:                                                    `the name of its argument "a b"`,
		argument(`{"minimum":"one"}`):                                                  "is not valid",
		argument(`{"title":"` + strings.Repeat("a", 64<<10) + `"}`):                    "over 64 KiB",
		argument(strings.Repeat(`{"items":`, 33) + "{}" + strings.Repeat("}", 33)):     "nested over 32 deep",
		`{"anyOf":[{"$ref":"#"}],"properties":{"a":{"type":[{}],"required":[[],[]]}}}`: argument(`{}`),
	} {
		var input any
		must(0, json.Unmarshal([]byte(schema), &input))
		if got, err := portable(input); err != nil && !strings.HasPrefix(want, "{") {
			contains(t, err.Error(), want)
		} else {
			equal(t, string(got), want)
		}
	}
}

func TestToolsBeyondTheLimitsAreLeftOut(t *testing.T) {
	listed := map[string]*sdk.Tool{"bad": {InputSchema: object{"type": "string"}}}
	for i := range 130 {
		listed[fmt.Sprintf("t%03d", i)] = &sdk.Tool{Description: strings.Repeat("a", 5000)}
	}
	offered, skipped := (&peer{Server: Server{Name: "s"}, redactor: guard.NewRedactor(nil)}).offer(listed)
	equal(t, fmt.Sprint(len(offered), len(skipped)), "126 5")
	equal(t, string(must(offered["mcp__s__t000"].Spec()).Description), strings.Repeat("a", 4096)+"…")
	contains(t, fmt.Sprint(skipped), `the tool "bad" is not offered`, `"t129" is not offered, as the server's descriptions and schemas are over 512 KiB`)
}
