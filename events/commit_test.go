package events

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestLong_EveryTextKeepsAnyBytes(t *testing.T) {
	for _, content := range []string{notUTF8, notUTF8 + string(goldenLarge)} {
		for name := range payloadTypes {
			v := blank(name)
			walk(v, func(_ string, field reflect.Value) {
				switch {
				case field.Kind() == reflect.Pointer:
					field.Set(reflect.New(field.Type().Elem()))
				case field.Kind() == reflect.Slice:
					field.Set(reflect.MakeSlice(field.Type(), 1, 1))
				case field.Type() == reflect.TypeFor[Text](), field.Type() == reflect.TypeFor[JSON]():
					field.SetString(content)
				}
			})
			c := commitOf(v.Interface().(Payload))
			roundTrip(t, c)
			if _, err := c.Events[0].MarshalJSON(); err != nil {
				t.Errorf("%s has no JSON form: %v", name, err)
			}
		}
	}
}

func TestTextGoesToABlobAboveTheLimit(t *testing.T) {
	for size, want := range map[int]int{0: 0, InlineLimit: 0, InlineLimit + 1: 1, MaxTextSize: 1} {
		text := UserMessage{Text: Text(strings.Repeat("x", size))}
		if _, blobs := roundTrip(t, commitOf(text, text)); len(blobs) != want {
			t.Errorf("the same %d bytes twice made %d blobs, want %d", size, len(blobs), want)
		}
	}
}

func TestEventsGoToABlobAboveTheLimit(t *testing.T) {
	// A tool's name is never a blob of its own, so it sets the size of the body.
	sized := func(n int) Commit { return commitOf(ToolStarted{Tool: strings.Repeat("x", n)}) }
	_, blobs := roundTrip(t, sized(MaxMessageSize))
	overhead := len(slices.Collect(maps.Values(blobs))[0]) - MaxMessageSize
	if _, blobs := roundTrip(t, sized(MaxMessageSize-overhead)); len(blobs) != 0 {
		t.Error("a body of exactly the limit went to a blob")
	}
	if data, blobs := roundTrip(t, sized(MaxMessageSize-overhead+1)); len(blobs) != 1 || len(data) > 256 {
		t.Errorf("a body one byte over the limit gave %d blobs and a commit of %d bytes", len(blobs), len(data))
	}
}

func TestEncodeRefusesWhatCouldNotBeRead(t *testing.T) {
	for _, c := range []Commit{commitOf(), commitOf(nil), commitOf(Unknown{})} {
		if _, _, err := c.Encode(); err == nil {
			t.Errorf("%v was encoded", c)
		}
	}
}

func TestBlobFaults(t *testing.T) {
	data, _ := mustEncode(t, commitOf(UserMessage{Text: goldenLarge}))
	outage := errors.New("outage")
	_, err := DecodeCommit("ns", "s", data, func(Hash) ([]byte, error) { return nil, outage })
	if !errors.Is(err, outage) || errors.Is(err, ErrCorrupt) {
		t.Errorf("an outage of the blob store gave %v", err)
	}
	for _, source := range []BlobSource{nil, func(Hash) ([]byte, error) { return []byte("other"), nil }} {
		if _, err := DecodeCommit("ns", "s", data, source); !errors.Is(err, ErrCorrupt) {
			t.Errorf("an absent or altered blob gave %v", err)
		}
	}
}

func TestFollowsNamesThePlace(t *testing.T) {
	commits, _ := goldenChain(t)
	for want, head := range map[string]Head{
		"event 2 is followed by event 6": commits[0].Head(),
		"breaks before event 6":          {Seq: 5, Hash: commits[0].Hash},
	} {
		if err := commits[2].Follows(head); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLong_AnyFlippedByteShows(t *testing.T) {
	commits, stored := goldenChain(t)
	blobs := shelf{}
	for _, c := range commits {
		_, named := mustEncode(t, c)
		maps.Copy(blobs, named)
	}
	for n, next := range commits[1:] {
		// Every byte of a small commit, and a few hundred of a large one.
		for i := 0; i < len(stored[n]); i += 1 + len(stored[n])/400 {
			for _, mask := range []byte{1 << (i % 8), 0xff} {
				data := bytes.Clone(stored[n])
				data[i] ^= mask
				c, err := decode(data, blobs)
				if err == nil {
					err = next.Follows(c.Head())
				}
				if !errors.Is(err, ErrCorrupt) {
					t.Fatalf("commit %d with byte %d flipped by %#x gave %v", n+1, i, mask, err)
				}
			}
		}
	}
}

// arbitrary fills v by reflection, so that it covers a new field by itself.
func arbitrary(t *rapid.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "text")
		if rapid.IntRange(0, 30).Draw(t, "large") == 17 {
			text += string(goldenInline)
		}
		v.SetString(text)
	case reflect.Int, reflect.Int64:
		v.SetInt(rapid.Int64().Draw(t, "int"))
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "uint"))
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case reflect.Pointer:
		if rapid.Bool().Draw(t, "set") {
			v.Set(reflect.New(v.Type().Elem()))
			arbitrary(t, v.Elem())
			if v.Elem().IsZero() { // an empty value may be left out
				v.SetZero()
			}
		}
	case reflect.Slice, reflect.Array:
		if n := rapid.IntRange(0, 3).Draw(t, "length"); n > 0 && v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			arbitrary(t, v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			arbitrary(t, v.Field(i))
		}
	default:
		t.Fatalf("no generator for %s", v.Type())
	}
}

func TestAnyCommitRoundTrips(t *testing.T) {
	types := rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(payloadTypes))), 1, 5)
	commits := rapid.Custom(func(t *rapid.T) Commit {
		c := Commit{Format: Format, Seq: rapid.Uint64Range(1, 1<<62).Draw(t, "seq")}
		for _, field := range []any{&c.ID, &c.Prev, &c.Writer, &c.Fence} {
			arbitrary(t, reflect.ValueOf(field).Elem())
		}
		for i, name := range types.Draw(t, "types") {
			data := blank(name)
			arbitrary(t, data)
			e := Event{
				Namespace: "ns", Session: "s", Seq: c.Seq + uint64(i), Data: data.Interface().(Payload),
				Time:  time.UnixMicro(rapid.Int64Range(-1<<55, 1<<57).Draw(t, "time")).UTC(),
				Actor: rapid.SampledFrom([]Actor{"user:u", c.Writer.Actor()}).Draw(t, "actor"),
			}
			for _, field := range []any{&e.Run, &e.Turn, &e.Cause} {
				arbitrary(t, reflect.ValueOf(field).Elem())
			}
			c.Events = append(c.Events, e)
		}
		return c
	})
	for seed := range 300 {
		roundTrip(t, commits.Example(seed))
	}
}

func TestAnEnvelopeOpensWithoutTheBlobsOfItsSnapshot(t *testing.T) {
	c := Commit{Format: Format, Seq: 7, Events: []Event{{Data: SessionReleased{}}}, Snapshot: []Text{goldenLarge}}
	data, blobs, err := c.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if env, err := OpenEnvelope(data); err != nil || env.Seq != 7 || !slices.Equal(env.Needs, []Hash{blobs[0].Name}) {
		t.Errorf("got %+v, %v", env, err)
	}
}
