package repository

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/spool-runtime/spool/guard/unreviewed"
)

// blob is a file as a commit or the index has it. The zero blob is none.
type blob struct {
	ID   string `json:"id"`
	Link bool   `json:"link,omitempty"`
}

// newBlob takes git's mode and id. A submodule is no file.
func newBlob(mode, id string) blob {
	if !strings.HasPrefix(mode, "100") && mode != "120000" {
		return blob{}
	}
	return blob{ID: id, Link: mode == "120000"}
}

// is reports whether a file is what git checks out for the blob, give or take line endings.
func (b blob) is(f unreviewed.File) bool {
	if b.ID == "" || !f.Exists() || b.Link != f.IsLink() {
		return b.ID == "" && !f.Exists()
	}
	// In place of a large file, LFS commits a few lines that name it.
	pointer := fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256(f.Content), len(f.Content))
	return slices.ContainsFunc([][]byte{f.Content, bytes.ReplaceAll(f.Content, []byte("\r\n"), []byte("\n")), pointer}, func(content []byte) bool {
		hash := sha1.New()
		if len(b.ID) == 2*sha256.Size {
			hash = sha256.New()
		}
		fmt.Fprintf(hash, "blob %d\x00%s", len(content), content)
		return hex.EncodeToString(hash.Sum(nil)) == b.ID
	})
}

// change is a path's state in a commit or the index.
type change struct {
	Path string `json:"path"`
	Blob blob   `json:"blob"`
}

// tips returns the commits that refs and reflogs name.
func (g Git) tips(ctx context.Context) ([]string, error) {
	out, err := g.Run(ctx, "", "rev-list", "--no-walk=unsorted", "--ignore-missing", "--all", "--reflog")
	return strings.Fields(out), err
}

// tree returns the files of a commit, of which "" has none.
func (g Git) tree(ctx context.Context, commit string, paths ...string) (map[string]blob, error) {
	files := map[string]blob{}
	if commit == "" {
		return files, nil
	}
	listed, err := g.List(ctx, append([]string{"ls-tree", "-r", "-z", "--full-tree", commit, "--"}, paths...)...)
	for _, record := range listed {
		info, path, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(info); len(fields) == 3 {
			files[path] = newBlob(fields[0], fields[2])
		}
	}
	return files, err
}

// index returns its entries, of which a path in conflict has several.
func (g Git) index(ctx context.Context, paths ...string) (entries []change, err error) {
	listed, err := g.List(ctx, append([]string{"ls-files", "--stage", "-z", "--"}, paths...)...)
	for _, record := range listed {
		info, path, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(info); len(fields) == 3 {
			entries = append(entries, change{path, newBlob(fields[0], fields[1])})
		}
	}
	return entries, err
}

// changes returns what the commits bring that none of their parents has, in their order.
func (g Git) changes(ctx context.Context, commits []string, paths ...string) (all []change, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	args := []string{"diff-tree", "--stdin", "--no-commit-id", "--raw", "--no-abbrev", "--no-renames", "--root", "-r", "-c", "-z", "--"}
	out, err := g.Run(ctx, strings.Join(commits, "\n")+"\n", append(args, paths...)...)
	for pair := range slices.Chunk(records(out), 2) {
		// A record has a mode for each parent and the result, as many ids, and a status.
		if fields := strings.Fields(pair[0]); len(pair) == 2 && len(fields) >= 5 {
			all = append(all, change{pair[1], newBlob(fields[len(fields)/2-1], fields[len(fields)-2])})
		}
	}
	return all, err
}

// maxHistory bounds the commits that are searched for the versions of a path.
const maxHistory = 500

// history returns the versions that some paths have had in the commits that tips lead to, the newest first. A removal is one too.
func (g Git) history(ctx context.Context, tips []string, paths ...string) ([]change, error) {
	if len(tips) == 0 {
		return nil, nil
	}
	args := []string{"rev-list", "--stdin", "--ignore-missing", "--full-history", "--max-count=" + strconv.Itoa(maxHistory), "--"}
	commits, err := g.Run(ctx, strings.Join(tips, "\n")+"\n", append(args, paths...)...)
	if err != nil {
		return nil, err
	}
	return g.changes(ctx, strings.Fields(commits), paths...)
}

// files returns the content of blobs. One that is missing or too large gives a file that no other equals.
func (g Git) files(ctx context.Context, blobs ...blob) ([]unreviewed.File, error) {
	var ids strings.Builder
	for _, b := range blobs {
		fmt.Fprintln(&ids, b.ID)
	}
	sizes, err := g.Run(ctx, ids.String(), "cat-file", "--batch-check=%(objectsize)")
	if err != nil {
		return nil, err
	}
	files, lengths := make([]unreviewed.File, len(blobs)), make([]int, len(blobs))
	ids.Reset()
	room := unreviewed.MaxSize
	for i, line := range strings.SplitN(strings.TrimSuffix(sizes, "\n"), "\n", len(blobs)) {
		if lengths[i], err = strconv.Atoi(line); err != nil || lengths[i] > room {
			lengths[i] = -1
			continue
		}
		room -= lengths[i]
		fmt.Fprintln(&ids, blobs[i].ID)
	}
	out, err := g.Run(ctx, ids.String(), "cat-file", "--batch=")
	for i, b := range blobs {
		files[i].Mode = 0o644
		switch {
		case b.ID == "":
			files[i] = unreviewed.File{}
		case lengths[i] < 0 || len(out) < lengths[i]+2:
			files[i].Content = []byte("\x00" + b.ID)
		default:
			// The content stands between two line ends.
			files[i].Content, out = []byte(out[1:1+lengths[i]]), out[lengths[i]+2:]
		}
		if b.Link {
			files[i].Mode = fs.ModeSymlink
		}
	}
	return files, err
}
