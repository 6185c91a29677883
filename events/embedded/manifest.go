package embedded

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/blockfile"
)

// A disk can spoil a file without changing its times, so unchanged blocks are verified too, those that have waited longest first.
const (
	// verifyBudget is how much of them a start reads.
	verifyBudget = 8 << 20
	// A running host reads one at each verifyInterval, until none has waited for verifyAge.
	verifyInterval = 10 * time.Second
	verifyAge      = 24 * time.Hour
)

// manifest lists the streams' files as a host left them when it stopped. If the next host
// finds them so, nothing can have been lost in between, and it needs no inspection.
type manifest map[string]fileState

type fileState struct {
	Stamp stamp `json:"stamp"`
	// Verified is when a block's checksums were last checked, in Unix seconds, or 0 if it has changed since.
	Verified int64 `json:"verified,omitempty"`
}

type stamp struct {
	Size     int64  `json:"size"`
	Inode    uint64 `json:"inode"`
	Modified int64  `json:"modified"`
	Changed  int64  `json:"changed"`
	// Sum is set for the small files, some of which have no checksum of their own.
	Sum uint32 `json:"sum,omitempty"`
}

func manifestPath(dir string) string { return filepath.Join(witnessDir(dir), "manifest.json") }

// listFiles returns the manifest of the files as they are. It is keyed by their paths.
func listFiles(dir string) (manifest, error) {
	files := manifest{}
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return err
		}
		state := stamp{Size: stat.Size, Inode: stat.Ino, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
		if filepath.Ext(path) != ".blk" && entry.Name() != "index.db" {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			state.Sum = crc32.ChecksumIEEE(content)
		}
		files[path] = fileState{Stamp: state}
		return nil
	}
	for _, stream := range listStreams(dir) {
		if err := filepath.WalkDir(string(stream), add); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// takeManifest returns the last host's manifest if it still holds, and otherwise nil.
// It removes the file, so that there is none after a crash.
func takeManifest(dir string) manifest {
	var left manifest
	data, err := os.ReadFile(manifestPath(dir))
	if err != nil || os.Remove(manifestPath(dir)) != nil || json.Unmarshal(data, &left) != nil {
		return nil
	}
	now, err := listFiles(dir)
	if err != nil || !maps.EqualFunc(left, now, func(a, b fileState) bool { return a.Stamp == b.Stamp }) {
		return nil
	}
	return left
}

// verify reports whether the blocks that a start must read are intact, and some of the others.
func (m manifest) verify(dir string, unwatched []blockfile.Block) bool {
	blocks, err := m.blocksInTurn(dir)
	if err != nil {
		return false
	}
	isUnwatched := map[blockfile.Block]bool{}
	for _, block := range unwatched {
		isUnwatched[block] = true
	}
	var due []blockfile.Block
	budget := int64(verifyBudget)
	for _, block := range blocks {
		state := m[block.Path]
		budget -= state.Stamp.Size
		written := state.Verified == 0
		// A command that the server passed over would wait unnoticed, since nobody asks for it by name.
		required := written || isUnwatched[block] || block.Stream == inboxStream
		if required || budget >= 0 {
			due = append(due, block)
		}
	}
	return m.verifyBlocks(due...)
}

// verifyNext is for a running host. It reports whether the block whose turn it is, if there is one, is intact.
func (m manifest) verifyNext(dir string) bool {
	blocks, _ := m.blocksInTurn(dir) // the next call tries again
	newest := map[string]int{}
	for _, block := range blocks {
		newest[block.Stream] = max(newest[block.Stream], block.Number)
	}
	// The newest block of a stream may be in the middle of a write.
	next := slices.IndexFunc(blocks, func(block blockfile.Block) bool { return block.Number < newest[block.Stream] })
	if next < 0 || time.Since(time.Unix(m[blocks[next].Path].Verified, 0)) < verifyAge {
		return true
	}
	return m.verifyBlocks(blocks[next])
}

func (m manifest) blocksInTurn(dir string) ([]blockfile.Block, error) {
	blocks, err := listBlocks(dir)
	slices.SortStableFunc(blocks, func(a, b blockfile.Block) int { return cmp.Compare(m[a.Path].Verified, m[b.Path].Verified) })
	return blocks, err
}

// verifyBlocks reports whether all the blocks are intact.
func (m manifest) verifyBlocks(blocks ...blockfile.Block) bool {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, block := range blocks {
		m[block.Path] = fileState{m[block.Path].Stamp, time.Now().Unix()}
		group.Go(func() error {
			if !isIntact(block) {
				return events.ErrCorrupt
			}
			return nil
		})
	}
	return group.Wait() == nil
}

// isIntact takes a block that the server has just removed for intact.
func isIntact(block blockfile.Block) bool {
	intact, err := block.Verify()
	return intact || errors.Is(err, fs.ErrNotExist)
}

// verifiedNow returns the manifest of files that have just been inspected.
func verifiedNow(dir string) manifest {
	files, err := listFiles(dir)
	if err != nil {
		return manifest{}
	}
	for path, state := range files {
		files[path] = fileState{state.Stamp, time.Now().Unix()}
	}
	return files
}

// leave writes the manifest for the next host. m is the one from this host's start.
// It needs no sync, since a manifest that is missing or spoilt only leads to an inspection.
func (m manifest) leave(dir string) {
	files, err := listFiles(dir)
	if err != nil {
		return
	}
	for path, state := range files {
		if m[path].Stamp == state.Stamp {
			files[path] = m[path]
		}
	}
	if data, err := json.Marshal(files); err == nil {
		_ = os.WriteFile(manifestPath(dir), data, 0o600)
	}
}
