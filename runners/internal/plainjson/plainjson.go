// Package plainjson writes JSON for models, hooks and files, in which <, > and & stay as they are. It imports nothing of Spool's.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is [json.Marshal] without the escapes for HTML.
func Marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Of is [Marshal] for what always encodes: strings and integers, or a value that came from JSON.
func Of[T any](value T) []byte {
	data, _ := Marshal(value)
	return data
}
