package retention

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/spool-runtime/spool/events"
)

// A backup is a tar file, compressed with zstd. Each blob comes before what names it,
// each session's commits are in order, and the commands come after all commits.
const (
	backupFormat = 1

	partStart    = "spool-backup.json"
	partBlob     = "blob"     // blob/HASH
	partCommit   = "log"      // log/SESSION/SEQ
	partRegister = "register" // register/NAME
	partCommand  = "inbox"    // inbox/N, a stream.ExportedCommand as JSON
	partEnd      = "sha256"   // of the names, sizes and contents before it

	// maxBlob and maxPart bound what a reader takes into memory.
	maxBlob = 1 << 30
	maxPart = 8 << 20
)

type start struct {
	Format    int              `json:"format"`
	Namespace events.Namespace `json:"namespace"`
}

// Contents counts what a backup holds.
type Contents struct {
	Sessions  int `json:"sessions"`
	Commits   int `json:"commits"`
	Blobs     int `json:"blobs"`
	Commands  int `json:"commands"`
	Registers int `json:"registers"`
	// Damaged counts the sessions of which it has only the sound start, and the mark of their loss.
	Damaged int `json:"damaged,omitempty"`
}

func digest(sum hash.Hash, name string, data []byte) {
	fmt.Fprintf(sum, "%s %d\n", name, len(data))
	sum.Write(data)
}

type writer struct {
	packed *zstd.Encoder
	tar    *tar.Writer
	sum    hash.Hash
}

func newWriter(out io.Writer, namespace events.Namespace) (*writer, error) {
	packed, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	w := &writer{packed, tar.NewWriter(packed), sha256.New()}
	return w, w.addJSON(partStart, start{backupFormat, namespace})
}

func (w *writer) add(name string, data []byte) error {
	digest(w.sum, name, data)
	err := w.tar.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600})
	if err == nil {
		_, err = w.tar.Write(data)
	}
	return err
}

func (w *writer) addJSON(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.add(name, data)
}

func (w *writer) close() error {
	return errors.Join(w.add(partEnd, fmt.Appendf(nil, "%x", w.sum.Sum(nil))), w.tar.Close(), w.packed.Close())
}

func damaged(format string, args ...any) error {
	return events.Invalidf("the backup is damaged (%s): use another copy", fmt.Sprintf(format, args...))
}

// read passes each part of a backup to fn, and then checks the digest.
func read(in io.Reader, fn func(kind, name string, data []byte) error) error {
	packed, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer packed.Close()
	parts, sum := tar.NewReader(packed), sha256.New()
	for first := true; ; first = false {
		header, err := parts.Next()
		if first && (err != nil || header.Name != partStart) {
			return events.Invalidf("the file is not a backup, or its start is damaged: name one that `spool backup` or `spool gc --archive` wrote")
		} else if err != nil {
			return damaged("it breaks off: %v", err)
		}
		kind, name, _ := strings.Cut(header.Name, "/")
		if header.Size > maxBlob || header.Size > maxPart && kind != partBlob {
			return damaged("%.100q is too large", header.Name)
		}
		data, err := io.ReadAll(parts)
		if err != nil {
			return damaged("it breaks off: %v", err)
		}
		switch kind {
		case partStart:
			var s start
			if json.Unmarshal(data, &s) != nil || s.Format < 1 {
				return damaged("it has no version")
			} else if s.Format > backupFormat {
				return fmt.Errorf("the backup has format %d: %w", s.Format, events.ErrNewerFormat)
			}
		case partEnd:
			if string(data) != fmt.Sprintf("%x", sum.Sum(nil)) {
				return damaged("it does not match its digest")
			}
			return nil
		default:
			if err := fn(kind, name, data); err != nil {
				return err
			}
		}
		digest(sum, header.Name, data)
	}
}
