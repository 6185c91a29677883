package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"mime"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/theory/jsonpath/spec"
	"golang.org/x/net/html/charset"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/plainjson"
)

const (
	maxDepth = 128
	// maxSelected allows for escapes, and bounds a selector that takes the same text many times.
	maxSelected = 2 * maxBody
	// A blob ends at a record that its own checksum picks, so that a change to a few records leaves the other blobs as they were.
	minBlob, blobSpread = 512 << 10, 512 << 10
)

var startsAsJSON = regexp.MustCompile(`^\s*(\{|\[\s*[\[{"])`)

// recordsOf returns the records in a response's body.
func recordsOf(ctx context.Context, body []byte, contentType string, query *spec.PathQuery) ([]raw, error) {
	if encoding, name, certain := charset.DetermineEncoding(body, contentType); certain && name != "utf-8" {
		var err error
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return nil, fmt.Errorf("the response is not valid %s: %w", name, err)
		}
	}
	body = text.Decode(body)
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return nil, errors.New("the response is not text in UTF-8 or in a character set that it names: check fetch.url")
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, errors.New("the response is empty: check fetch.url")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, body); err != nil {
		if media, _, _ := mime.ParseMediaType(contentType); query != nil || strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json") || startsAsJSON.Match(body) {
			return nil, fmt.Errorf("the response is not valid JSON (%w): check fetch.url and the Accept header", err)
		}
		return []raw{raw(plainjson.Of(string(body)))}, nil
	}
	document := raw(compact.String())
	if _, depth := document.first(); depth > maxDepth {
		return nil, fmt.Errorf("the response nests more than %d deep: check fetch.url", maxDepth)
	}
	if query == nil {
		return []raw{document}, nil
	}
	records, err := selectRecords(ctx, query, document)
	size := 0
	for _, record := range records {
		size += len(record)
		if size > maxSelected {
			return nil, fmt.Errorf("recordSelector gives over %d MiB: narrow it", maxSelected>>20)
		}
	}
	return records, err
}

// pack passes the records to put, many to a blob, and returns the blobs' names.
func pack(records []raw, redactor *guard.Redactor, put func([]byte) (events.Hash, error)) ([]events.Hash, error) {
	var names []events.Hash
	var blob []byte
	for i, record := range records {
		start := len(blob)
		blob = append(append(blob, redactor.Text(string(record))...), '\n')
		line := blob[start:]
		picked := int(crc32.ChecksumIEEE(line)%blobSpread) < len(line)
		if i == len(records)-1 || len(blob) >= minBlob && picked || len(blob) >= minBlob+6*blobSpread {
			name, err := put(blob)
			if err != nil {
				return nil, err
			}
			names, blob = append(names, name), blob[:0]
		}
	}
	return names, nil
}
