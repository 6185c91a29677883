// Package blockfile reads and rewrites the files in which nats-server keeps a stream.
//
// A stream's directory has meta.inf with its configuration, and msgs/ with numbered block files.
// A block is a series of records, each with a checksum:
//
//	length(4) sequence(8) time(8) subject length(2) subject [header length(4) header] data checksum(8)
//
// The server removes a message by appending a tombstone, which is a record with that sequence and
// no content. It deletes a block once all its messages have gone. At the first record that it
// cannot read, it cuts off the rest of the block. This package finds the records after that one.
//
// The format is that of the nats-server that is linked in, with no encryption and no compression.
package blockfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/minio/highwayhash"
)

const (
	prefixSize   = 22
	checksumSize = 8

	// These bits are set in a record's length and in its sequence.
	hasHeaderBit = 1 << 31
	erasedBit    = 1 << 63
	tombstoneBit = 1 << 62

	// maxSeq is beyond any real sequence. It saves hashing at most offsets of a damaged region.
	maxSeq = 1 << 48
	// sectorSize is the least that a disk writes at once, and pageSize the least that the system reads.
	sectorSize = 512
	pageSize   = 4096
)

// Stream is the directory of a stream.
type Stream string

// Name returns the stream's name.
func (s Stream) Name() string { return filepath.Base(string(s)) }

// BlockDir returns the directory of the blocks.
func (s Stream) BlockDir() string { return filepath.Join(string(s), "msgs") }

// Block returns the block with a number, which need not exist.
func (s Stream) Block(number int) Block {
	return Block{Path: filepath.Join(s.BlockDir(), fmt.Sprint(number, ".blk")), Stream: s.Name(), Number: number}
}

// Blocks returns the blocks, the oldest first.
func (s Stream) Blocks() ([]Block, error) {
	entries, err := os.ReadDir(s.BlockDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var blocks []Block
	for _, entry := range entries {
		name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(name); isBlock && err == nil {
			blocks = append(blocks, s.Block(number))
		}
	}
	slices.SortFunc(blocks, func(a, b Block) int { return a.Number - b.Number })
	return blocks, err
}

// Block is a block file. Its checksums depend on its stream and its number.
type Block struct {
	Path, Stream string
	Number       int
}

func (b Block) hasher() hash.Hash64 { return newHasher(fmt.Sprint(b.Stream, "-", b.Number)) }

func newHasher(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	hasher, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	return hasher
}

// Record is an intact record. Its slices are parts of [Contents.Raw].
type Record struct {
	Seq uint64
	// Tombstone says that the record removes message Seq, and Erased that it stands where that message was.
	Tombstone, Erased  bool
	Raw, Subject, Data []byte
}

// Message reports whether the record holds a message, which a later tombstone may have removed.
func (r Record) Message() bool { return !r.Tombstone && !r.Erased }

// Region is a part of a file.
type Region struct{ From, To int }

// Contents is a block as it was read.
type Contents struct {
	Raw     []byte
	Records []Record
	// Damage lists the parts that are in no intact record.
	Damage []Region
}

// Read returns the block's contents.
func (b Block) Read() (Contents, error) { return b.readInto(nil) }

// buffers holds the memory that [Block.Verify] has read blocks into.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Verify reports whether the block has no damage.
func (b Block) Verify() (intact bool, err error) {
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	contents, err := b.readInto(*buffer)
	if err != nil {
		return false, err
	}
	*buffer = contents.Raw
	return len(contents.Damage) == 0, nil
}

// readInto uses the buffer's memory if that is large enough.
func (b Block) readInto(buffer []byte) (Contents, error) {
	file, err := os.Open(b.Path)
	if err != nil {
		return Contents{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Contents{}, err
	}
	raw, err := readAround(file, slices.Grow(buffer[:0], int(info.Size()))[:info.Size()])
	if err != nil {
		return Contents{}, err
	}
	contents, hasher := Contents{Raw: raw}, b.hasher()
	var latest uint64
	for offset := 0; offset < len(raw); {
		record, intact := parse(raw[offset:], hasher)
		// A record that is out of order is a misplaced copy of an earlier part of the file.
		if !intact || !record.Tombstone && record.Seq <= latest {
			contents.noteDamage(offset)
			offset++
			continue
		}
		if !record.Tombstone {
			latest = record.Seq
		}
		contents.Records = append(contents.Records, record)
		offset += len(record.Raw)
	}
	return contents, nil
}

// readAround reads a file into raw, and leaves zeros for the pages that the disk cannot read.
func readAround(file io.ReaderAt, raw []byte) ([]byte, error) {
	for offset := 0; offset < len(raw); {
		n, err := file.ReadAt(raw[offset:], int64(offset))
		offset += n
		switch {
		case errors.Is(err, io.EOF): // the file has shrunk
			return raw[:offset], nil
		case errors.Is(err, syscall.EIO):
			next := min(offset+pageSize-offset%pageSize, len(raw))
			clear(raw[offset:next])
			offset = next
		case err != nil:
			return nil, err
		}
	}
	return raw, nil
}

func (c *Contents) noteDamage(offset int) {
	if n := len(c.Damage); n > 0 && c.Damage[n-1].To == offset {
		c.Damage[n-1].To++
		return
	}
	c.Damage = append(c.Damage, Region{offset, offset + 1})
}

// declaredSize returns the size of the record that raw starts with, or 0 if that cannot be the start of one.
func declaredSize(raw []byte) int {
	if len(raw) < prefixSize {
		return 0
	}
	size := int(binary.LittleEndian.Uint32(raw) &^ hasHeaderBit)
	seq := binary.LittleEndian.Uint64(raw[4:]) &^ (erasedBit | tombstoneBit)
	if size < prefixSize+checksumSize || seq == 0 || seq > maxSeq {
		return 0
	}
	return size
}

// parse reads the record that raw starts with.
func parse(raw []byte, hasher hash.Hash64) (record Record, intact bool) {
	size := declaredSize(raw)
	if size == 0 || size > len(raw) {
		return record, false
	}
	body, subjectSize := raw[prefixSize:size-checksumSize], int(binary.LittleEndian.Uint16(raw[20:]))
	if subjectSize > len(body) {
		return record, false
	}
	subject, content := body[:subjectSize], body[subjectSize:]
	headerSize := 0
	if binary.LittleEndian.Uint32(raw)&hasHeaderBit != 0 {
		if len(content) < 4 {
			return record, false
		}
		headerSize, content = int(binary.LittleEndian.Uint32(content)), content[4:]
		// The checksum leaves out the header's length, so the header itself has to confirm it.
		const headerEnd = "\r\n\r\n"
		if bytes.Index(content, []byte(headerEnd)) != headerSize-len(headerEnd) || headerSize < len(headerEnd) {
			return record, false
		}
	}
	if !bytes.Equal(checksum(hasher, raw, subject, content), raw[size-checksumSize:size]) {
		return record, false
	}
	seq := binary.LittleEndian.Uint64(raw[4:])
	return Record{
		Seq: seq &^ (erasedBit | tombstoneBit), Tombstone: seq&tombstoneBit != 0, Erased: seq&erasedBit != 0,
		Raw: raw[:size], Subject: subject, Data: content[headerSize:],
	}, true
}

func checksum(hasher hash.Hash64, prefix, subject, content []byte) []byte {
	hasher.Reset()
	hasher.Write(prefix[4:20])
	hasher.Write(subject)
	hasher.Write(content)
	return hasher.Sum(nil)
}

// TornWrite returns the end of the file, if that looks like a write that a crash cut short.
// A record that is all there, with no sector left empty, was written whole and has changed since.
func (c Contents) TornWrite() (tail Region, torn bool) {
	if len(c.Damage) == 0 || c.Damage[len(c.Damage)-1].To != len(c.Raw) {
		return tail, false
	}
	tail = c.Damage[len(c.Damage)-1]
	raw := c.Raw[tail.From:]
	size := declaredSize(raw)
	// The first and the last sector of a write may be shorter than the others.
	empty := make([]byte, sectorSize)
	unwritten := bytes.Contains(raw, empty) || bytes.HasSuffix(raw, empty[:checksumSize])
	return tail, size == 0 || size > len(raw) || unwritten
}

// EndsInMessage reports whether the damage at the end of the file is too long to be only a tombstone.
func (c Contents) EndsInMessage() bool {
	tail, _ := c.TornWrite()
	return tail.To-tail.From > prefixSize+checksumSize
}
