package tree

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
)

// A pack is contents end to end, an index with the hash and size of each, the
// index's SHA-256 and the index's length. It never changes, and its name sorts by age.
const trailerSize = sha256.Size + 8

// extent is one content in a pack.
type extent struct {
	hash         events.Hash
	offset, size int64
}

// packWriter writes one pack, if it is given anything new. It is safe for concurrent use.
type packWriter struct {
	store *store

	mu    sync.Mutex
	file  *os.File
	out   *bufio.Writer
	index []byte
	added map[events.Hash]bool
	// relied has the packs that already held something that was added.
	relied map[string]bool
	err    error
}

func (s *store) newPack() *packWriter {
	return &packWriter{store: s, added: map[events.Hash]bool{}, relied: map[string]bool{}}
}

// add keeps content, unless the store has it.
func (w *packWriter) add(hash events.Hash, data []byte) error {
	at, ok := w.store.locate(hash)
	if !ok {
		return w.write(hash, data)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.relied[at.pack] {
		return nil
	}
	w.relied[at.pack] = true
	// No baseline may need this content, but collection spares a recent pack.
	now := time.Now()
	return os.Chtimes(w.store.cache.path(packsDir, at.pack), now, now)
}

func (w *packWriter) write(hash events.Hash, data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil || w.added[hash] {
		return w.err
	}
	if w.file == nil {
		w.file, w.err = w.store.cache.createTemp()
		if w.err != nil {
			return w.err
		}
		w.out = bufio.NewWriterSize(w.file, 256<<10)
	}
	w.added[hash] = true
	w.index = binary.AppendUvarint(append(w.index, hash[:]...), uint64(len(data)))
	_, w.err = w.out.Write(data)
	return w.err
}

func (w *packWriter) commit() error {
	if w.file == nil || w.err != nil {
		return w.err
	}
	sum := events.Sum(w.index)
	_, err := w.out.Write(binary.BigEndian.AppendUint64(append(w.index, sum[:]...), uint64(len(w.index))))
	if err := cmp.Or(err, w.out.Flush(), w.file.Close()); err != nil {
		return err
	}
	name := fmt.Sprintf("%016x-%s", time.Now().UnixNano(), rand.Text()[:idLength])
	if err := os.Rename(w.file.Name(), w.store.cache.path(packsDir, name)); err != nil {
		return err
	}
	w.file = nil
	return w.store.refresh()
}

// discard removes a pack that was not committed.
func (w *packWriter) discard() {
	if w.file != nil {
		_ = w.file.Close()
		_ = os.Remove(w.file.Name())
	}
}

func readIndex(path string) ([]extent, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var trailer [trailerSize]byte
	end := info.Size() - trailerSize
	if _, err := file.ReadAt(trailer[:], end); err != nil {
		return nil, errDamaged
	}
	length := binary.BigEndian.Uint64(trailer[sha256.Size:])
	if length > uint64(end) {
		return nil, errDamaged
	}
	index := make([]byte, length)
	end -= int64(length)
	if _, err := file.ReadAt(index, end); err != nil || events.Sum(index) != events.Hash(trailer[:sha256.Size]) {
		return nil, errDamaged
	}
	var extents []extent
	var offset int64
	for d := (decoder{rest: index}); len(d.rest) > 0; {
		hash, size := d.hash(), d.number()
		if d.damaged || size > uint64(end-offset) {
			return nil, errDamaged
		}
		extents = append(extents, extent{hash, offset, int64(size)})
		offset += int64(size)
	}
	return extents, nil
}
