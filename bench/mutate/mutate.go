// Package mutate gives Spool's fuzz targets a corpus that is the same on every run. Go's own
// fuzzer takes no seed, so a plain `go test` tries these inputs, and `go test -fuzz` starts from them.
//
// It is for tests only, and is outside internal/ because those of every top-level package use it.
package mutate

import (
	"math/rand/v2"
	"slices"
)

// marks are what parsers branch on: delimiters, escapes, broken UTF-8, extreme numbers and MessagePack's heads.
var marks = []string{
	"\n", "\r\n", "\t", " ", "\x00", `"`, "'", `\`, "{", "}", "[", "]", "(", ")", "*", "**", "/", "..", ":", ",", ";", "$", "|", "&", "#",
	"null", "-1", "1e999", "9223372036854775808", "\uFEFF", "’", "\xff", "\xc3", "\xc0", "\xdd\xff\xff\xff\xff", "\xdb\x7f\xff\xff\xff", "\x81", "\x91",
}

// Corpus returns the samples, and then n others, each of which is one of them with up to three changes.
func Corpus[T ~string | ~[]byte](samples []T, n int) []T {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() []byte { return []byte(samples[random.IntN(len(samples))]) }
	span := func(data []byte) (from, to int) {
		from = random.IntN(len(data) + 1)
		return from, min(from+1<<random.IntN(7), len(data))
	}
	corpus := slices.Clone(samples)
	for range n {
		data := pick()
		for range 1 + random.IntN(3) {
			from, to := span(data)
			var with []byte
			switch random.IntN(6) {
			case 0:
				with, to = []byte{byte(random.Uint32())}, min(from+1, to)
			case 1:
				with, to = []byte(marks[random.IntN(len(marks))]), from
			case 2:
				with = []byte(marks[random.IntN(len(marks))])
			case 3:
				with = slices.Repeat(data[from:to], 2+random.IntN(8))
			case 4:
				other := pick()
				i, j := span(other)
				with = other[i:j]
			default: // it is deleted
			}
			data = slices.Concat(data[:from], with, data[to:])
		}
		corpus = append(corpus, T(data))
	}
	return corpus
}
