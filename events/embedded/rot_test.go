package embedded

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/blockfile"
	"github.com/spool-runtime/spool/events/stream"
)

// A record has a length of 4 bytes, a sequence of 8, a time of 8 and a subject's length of 2, and then its subject.
const subjectOffset = 22

// flips has one bit of each part of a record.
var flips = map[string]struct {
	offset int
	bit    byte
}{
	"length": {3, 0x40}, "header flag": {3, 0x80}, "sequence": {5, 1}, "erased flag": {11, 0x80}, "tombstone flag": {11, 0x40},
	"time": {12, 1}, "subject's length": {20, 1}, "subject": {subjectOffset + 22, 1}, "content": {subjectOffset + 120, 1},
}

// forgetDuplicates keeps the next start from reading the log's blocks, as it does those of its duplicate window.
func forgetDuplicates(t *testing.T, n *Node) {
	const window = 100 * time.Millisecond
	js, err := jetstream.New(n.Conn())
	check(t, err)
	logs, err := js.Stream(t.Context(), logPrefix+"0")
	check(t, err)
	config := logs.CachedInfo().Config
	config.Duplicates = window
	_, err = js.UpdateStream(t.Context(), config)
	check(t, err)
	time.Sleep(2 * window)
}

// withoutLeases has the hosts that start during a test behave as on macOS.
func withoutLeases(tb testing.TB) {
	takeLease = func(*os.File) error { return errors.ErrUnsupported }
	tb.Cleanup(func() { takeLease = takeReadLease })
}

// oldBlock is a stopped store. One of its blocks, which a start does not verify in turn, has
// both commits of session "inside", and after them the commit of session "behind".
type oldBlock struct {
	template string
	number   int
	// first is the first commit of "inside", and firstAt its position.
	first   events.Commit
	firstAt stream.Position
}

func makeOldBlock(t *testing.T) oldBlock {
	old := oldBlock{template: t.TempDir()}
	n := open(t, old.template)
	filler, inside := openLog(t, n, "filler"), openLog(t, n, "inside")
	fillBlock(t, filler)
	say(t, inside, "the first")
	say(t, inside, "the last")
	say(t, openLog(t, n, "behind"), "after the damage")
	blocks, err := logFiles(old.template).Blocks()
	check(t, err)
	old.number = blocks[len(blocks)-1].Number
	old.first, old.firstAt, err = inside.Get(t.Context(), 0)
	check(t, err)
	fillBlock(t, filler)
	forgetDuplicates(t, n)
	n.Close()
	return old
}

// flip returns a copy of the store with a bit flipped in the last commit of "inside", and the block as it then is.
func (old oldBlock) flip(t *testing.T, part string) (data string, found []byte) {
	data = filepath.Join(t.TempDir(), "data")
	check(t, os.CopyFS(data, os.DirFS(old.template)))
	return data, alterUnseen(t, data, logFiles(data).Block(old.number).Path, func(block []byte) []byte {
		subject := bytes.LastIndex(block[:bytes.LastIndex(block, []byte("default.inside"))], []byte("spool.log."))
		block[subject-subjectOffset+flips[part].offset] ^= flips[part].bit
		return block
	})
}

// wantOnlyInsideLost also checks that the block was kept as it was found.
func (old oldBlock) wantOnlyInsideLost(t *testing.T, n *Node, found []byte) {
	t.Helper()
	wantDamaged(t, n, map[events.SessionID]bool{"inside": true, "behind": false, "filler": false})
	filed, err := readIncidents(n.dir)
	if len(filed) != 1 {
		t.Fatalf("the incidents are %v (%v)", filed, err)
	}
	if diff := cmp.Diff([]Session{{Namespace: "default", ID: "inside"}}, filed[0].Sessions); diff != "" {
		t.Errorf("marked sessions (-want +got):\n%s", diff)
	}
	kept, err := os.ReadFile(streamIn(filed[0].Dir, logPrefix+"0").Block(old.number).Path)
	if !bytes.Equal(kept, found) {
		t.Errorf("the block was not kept as it was found (%v)", err)
	}
}

func TestLong_AFlippedBitThatAStartDoesNotSee(t *testing.T) {
	old := makeOldBlock(t)
	for part := range flips {
		t.Run("a read of the "+part, func(t *testing.T) {
			data, found := old.flip(t, part)
			n := open(t, data)
			if early, _ := readIncidents(n.dir); len(early) > 0 && runtime.GOOS == "linux" {
				t.Fatal("the start found it, so this tests nothing")
			}
			old.wantOnlyInsideLost(t, n, found)
		})
	}
	for _, part := range []string{"subject", "tombstone flag", "sequence"} {
		t.Run("a guest's append before the "+part, func(t *testing.T) {
			data, found := old.flip(t, part)
			open(t, data)
			guest := open(t, data)
			log := openLog(t, guest, "inside")
			log.Seek(old.first, old.firstAt)
			err := log.Append(t.Context(), "writer", 1, []events.Event{{Time: time.Now(), Data: events.SessionReleased{}}})
			if !errors.Is(err, stream.ErrConflict) {
				t.Errorf("going on from the earlier state gave %v", err)
			}
			old.wantOnlyInsideLost(t, guest, found)
		})
	}
	t.Run("a system with no leases", func(t *testing.T) {
		withoutLeases(t)
		data, found := old.flip(t, "sequence")
		old.wantOnlyInsideLost(t, open(t, data), found)
	})
	t.Run("a cut that no lease holds back", func(t *testing.T) {
		withoutLeases(t)
		data := filepath.Join(t.TempDir(), "data")
		check(t, os.CopyFS(data, os.DirFS(old.template)))
		n := open(t, data)
		block := logFiles(data).Block(old.number)
		contents, err := block.Read()
		check(t, err)
		check(t, os.Truncate(block.Path, int64(len(contents.Records[0].Raw))))
		n.Close()
		if filed, err := readIncidents(open(t, data).dir); len(filed) != 1 {
			t.Errorf("the next start filed %v (%v)", filed, err)
		}
	})
	t.Run("a sound block can be read and written by others", func(t *testing.T) {
		data := filepath.Join(t.TempDir(), "data")
		check(t, os.CopyFS(data, os.DirFS(old.template)))
		n := open(t, data)
		wantOpens(t, logFiles(data).Block(old.number))
		incidents(t, n, 0)
	})
}

func wantOpens(t *testing.T, block blockfile.Block) {
	// Backup programs open files so, and would fail where they had to wait.
	for _, flag := range []int{os.O_RDONLY | syscall.O_NONBLOCK, os.O_RDWR} {
		file, err := os.OpenFile(block.Path, flag, 0)
		check(t, err)
		check(t, file.Close())
	}
}
