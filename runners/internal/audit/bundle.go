package audit

import (
	"archive/zip"
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spool-runtime/spool/events"
)

// A bundle is a zip file. Its directory comes last, so a bundle that was cut off
// does not open. Nothing in it is compressed, so it holds no more than its size says.
const (
	bundleFormat = 1
	manifestName = "spool-bundle.json"
	logsDir      = "logs/"
	blobsDir     = "blobs/"

	maxManifestSize = 16 << 20
	// maxCommitSize fits a message on a server with the default max_payload.
	maxCommitSize = 1<<20 - 4<<10
	maxBlobSize   = 1 << 30
	// Commits may name a blob any number of times, so what they make a reader read is bounded too,
	// for one commit and for all: by a base, and so many bytes for each byte of the bundle.
	commitReads, commitReadsPer = 32 << 20, 4
	bundleReads, bundleReadsPer = 512 << 20, 100
)

// Manifest says what a bundle holds.
type Manifest struct {
	Format    int              `json:"spool_bundle"`
	Namespace events.Namespace `json:"namespace"`
	// Session is the one that was exported.
	Session events.SessionID `json:"session"`
	// Sessions has the source of each fork before the fork.
	Sessions []SessionHead `json:"sessions"`
}

// Bundle is an open bundle. One goroutine uses it at a time.
type Bundle struct {
	Manifest
	file    *os.File
	size    int64
	digest  events.Hash
	entries map[string]*zip.File
	// reads and commitReads count the bytes of blobs that were read, in a pass and for its current commit.
	reads, commitReads int64
	used               map[events.Hash]bool
}

// IsBundle reports whether a file starts as a zip file does. It reads nothing of a pipe.
func IsBundle(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && string(magic[:]) == "PK\x03\x04"
}

func refuse(format string, args ...any) error {
	return events.Invalidf("the bundle is refused: %s; export it again", fmt.Sprintf(format, args...))
}

// OpenBundle reads a bundle's directory and manifest. [Bundle.Verify] checks the rest.
func OpenBundle(name string) (*Bundle, error) {
	info, err := os.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	b := &Bundle{entries: map[string]*zip.File{}, used: map[events.Hash]bool{}}
	if err == nil {
		b.file, err = os.Open(name)
	}
	if err != nil {
		return nil, events.Invalidf("cannot read the bundle: %v", err)
	}
	b.size = info.Size()
	if err := b.readDirectory(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close closes the file.
func (b *Bundle) Close() { b.file.Close() }

func (b *Bundle) readDirectory() error {
	archive, err := zip.NewReader(b.file, b.size)
	if err != nil {
		return refuse("it was cut off, or is not a bundle")
	}
	left := uint64(b.size)
	for _, entry := range archive.File {
		switch {
		case entry.Method != zip.Store || entry.CompressedSize64 != entry.UncompressedSize64:
			return refuse("%.80q is compressed, which no entry of a bundle is", entry.Name)
		case entry.UncompressedSize64 > left:
			return refuse("its entries come to more than its size")
		case b.entries[entry.Name] != nil:
			return refuse("%.80q is in it twice", entry.Name)
		}
		left, b.entries[entry.Name] = left-entry.UncompressedSize64, entry
	}
	return b.readManifest()
}

func (b *Bundle) readManifest() error {
	if b.entries[manifestName] == nil {
		return refuse("it has no %s", manifestName)
	}
	data, err := readEntry(b.entries[manifestName], maxManifestSize)
	if err == nil {
		err = json.Unmarshal(data, &b.Manifest)
	}
	if b.Format > bundleFormat {
		return fmt.Errorf("the bundle has format %d: %w", b.Format, events.ErrNewerFormat)
	}
	if err != nil || b.Format != bundleFormat || b.Namespace.Validate() != nil {
		return refuse("its manifest is damaged")
	}
	b.digest = events.Sum(data)
	listed := map[events.SessionID]bool{}
	for _, s := range b.Sessions {
		if s.Session.Validate() != nil || s.Seq == 0 || listed[s.Session] {
			return refuse("its manifest has a bad entry for session %.64q", s.Session)
		}
		listed[s.Session] = true
	}
	if !listed[b.Session] {
		return refuse("it lacks session %.64q, which it was made of", b.Session)
	}
	return nil
}

func readEntry(entry *zip.File, limit uint64) ([]byte, error) {
	if size := entry.UncompressedSize64; size == 0 || size > limit {
		return nil, fmt.Errorf("it has %d bytes, and may have 1 to %d", size, limit)
	}
	r, err := entry.OpenRaw()
	if err != nil {
		return nil, err
	}
	data := make([]byte, entry.UncompressedSize64)
	_, err = io.ReadFull(r, data)
	return data, err
}

// commits leaves zip's checksum aside: the chain and the manifest cover every byte, and can say where one changed.
func (b *Bundle) commits(ctx context.Context, id events.SessionID, fn func([]byte) error) error {
	entry := b.entries[logsDir+string(id)]
	if entry == nil {
		return nil
	}
	raw, err := entry.OpenRaw()
	if err != nil {
		return refuse("the log of session %s cannot be read", id)
	}
	for r := bufio.NewReader(raw); ctx.Err() == nil; {
		var size uint32
		if err := binary.Read(r, binary.BigEndian, &size); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || size > maxCommitSize {
			return refuse("a commit of session %s is cut off, or over 1 MiB", id)
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(r, data); err != nil {
			return refuse("a commit of session %s is cut off", id)
		}
		b.commitReads = 0
		if err := fn(data); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (b *Bundle) blob(ctx context.Context, name events.Hash) ([]byte, error) {
	entry := b.entries[blobsDir+name.String()]
	if entry == nil {
		return nil, fmt.Errorf("%w: blob %s is missing", events.ErrCorrupt, name)
	}
	b.used[name] = true
	b.reads, b.commitReads = b.reads+int64(entry.UncompressedSize64), b.commitReads+int64(entry.UncompressedSize64)
	if b.reads > bundleReads+bundleReadsPer*b.size || b.commitReads > commitReads+commitReadsPer*b.size {
		return nil, events.Invalidf("the bundle is refused: its commits name the same blobs so often that they stand for over %d MiB", b.reads>>20)
	}
	data, err := readEntry(entry, maxBlobSize)
	if err != nil {
		return nil, fmt.Errorf("%w: blob %s cannot be read: %w", events.ErrCorrupt, name, err)
	}
	return data, ctx.Err()
}
