package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/spool-runtime/spool/bench/mutate"
)

func nested(depth int) msgpack.RawMessage { return append(bytes.Repeat([]byte{0x91}, depth), 1) }

func hostileValues() map[string]msgpack.RawMessage {
	return map[string]msgpack.RawMessage{
		"huge string":    {0xdb, 0xff, 0xff, 0xff, 0xff},
		"huge binary":    {0xc6, 0xff, 0xff, 0xff, 0xff},
		"huge array":     {0xdd, 0xff, 0xff, 0xff, 0xff},
		"huge map":       {0xdf, 0xff, 0xff, 0xff, 0xff},
		"huge extension": {0xc9, 0xff, 0xff, 0xff, 0xff, 1},
		"deep arrays":    nested(1 << 20),
		"deep maps":      append(bytes.Repeat([]byte{0x81, 0xa0}, 1<<19), 1),
		"reserved code":  {0xc1},
	}
}

func TestHostileBytesAreRefusedCheaply(t *testing.T) {
	refused := func(t *testing.T, place string, decode func() error) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := decode()
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrCorrupt) || spent > 256<<10 {
			t.Errorf("as %s: %v, after allocating %d bytes", place, err, spent)
		}
	}
	for name, bad := range hostileValues() {
		t.Run(name, func(t *testing.T) {
			for place, value := range map[string]any{
				"a command": bad, "its id": rawCommand(object{"id": bad}), "its text": rawCommand(object{"text": bad}),
				"its settings": rawCommand(object{"settings": bad}), "an unknown field": rawCommand(object{"x": bad}),
			} {
				data := pack(t, value)
				refused(t, place, func() error { _, err := DecodeCommand(data, nil); return err })
			}
			for place, value := range map[string]any{
				"a commit": bad, "its prev": rawCommit(object{"prev": bad}), "its blobs": rawCommit(object{"blobs": bad}),
				"its events": rawCommit(object{"events": bad}), "its body": rawCommit(object{"body": Sum(bad)}),
				"blocks":       rawCommit(nil, rawEvent(TypeAssistantMessage, object{"blocks": bad})),
				"unknown data": rawCommit(nil, rawEvent("new", object{"x": bad})),
			} {
				data, blobs := pack(t, value), shelf{Sum(bad): bad}
				refused(t, place, func() error { _, err := decode(data, blobs); return err })
			}
		})
	}
}

func TestNestingLimit(t *testing.T) {
	// The command's own map is the first level.
	if _, err := DecodeCommand(pack(t, rawCommand(object{"x": nested(maxDepth - 1)})), nil); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := DecodeCommand(pack(t, rawCommand(object{"x": nested(maxDepth)})), nil); !errors.Is(err, ErrCorrupt) {
		t.Errorf("over the limit: %v", err)
	}
}

func TestMalformedCommits(t *testing.T) {
	sound := rawEvent(TypeSessionResumed, object{})
	for name, value := range map[string]any{
		"nil": nil, "a string": "commit", "no events": rawCommit(nil), "a nil event": rawCommit(nil, nil),
		"no version": rawCommit(object{"v": 0}, sound), "no number": rawCommit(object{"seq": 0}, sound),
		"short hash":        rawCommit(object{"prev": []byte{1}}, sound),
		"no type":           rawCommit(nil, rawEvent("", object{})),
		"no data":           rawCommit(nil, rawEvent(TypeUserMessage, nil)),
		"impossible time":   rawCommit(nil, with(rawEvent(TypeSessionResumed, object{}), object{"time": 1 << 62})),
		"wrong field type":  rawCommit(nil, rawEvent(TypeUserMessage, object{"text": 7})),
		"unknown extension": rawCommit(nil, rawEvent(TypeUserMessage, object{"text": msgpack.RawMessage{0xd4, 9, 0}})),
	} {
		if _, err := decode(pack(t, value), nil); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func storedSamples(t testing.TB) (samples [][]byte) {
	paths, _ := filepath.Glob(filepath.Join(goldenDir, "*.msgpack"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		samples = append(samples, data)
	}
	if len(samples) == 0 {
		t.Fatal("no golden files")
	}
	return samples
}

func TestLong_TruncatedOrExtendedBytesAreRefused(t *testing.T) {
	for _, whole := range storedSamples(t) {
		cases := [][]byte{append(bytes.Clone(whole), 0)}
		for n := range whole {
			cases = append(cases, whole[:n])
		}
		for _, data := range cases {
			_, asCommit := DecodeCommit("ns", "s", data, goldenBlobs)
			_, asCommand := DecodeCommand(data, goldenBlobs)
			if !errors.Is(asCommit, ErrCorrupt) || !errors.Is(asCommand, ErrCorrupt) {
				t.Fatalf("%d of %d bytes gave %v and %v", len(data), len(whole), asCommit, asCommand)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range mutate.Corpus(storedSamples(f), 2000) {
		f.Add(data)
	}
	f.Add(pack(f, rawCommit(nil, rawEvent("new", object{"x": []any{1.5, nil, object{"y": []byte{1}}}}))))
	blobs := shelf{Sum([]byte(goldenLarge)): []byte(goldenLarge)}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := decode(data, blobs)
		if err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatalf("a commit failed with %v", err)
		}
		for _, e := range c.Events {
			if _, err := json.Marshal(e); err != nil {
				t.Fatalf("an event decodes but has no JSON form: %v", err)
			}
		}
		cmd, err := DecodeCommand(data, blobs.get)
		if err == nil {
			commandRoundTrip(t, cmd)
		} else if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrNewerFormat) {
			t.Fatalf("a command failed with %v", err)
		}
	})
}
