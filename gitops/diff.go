package gitops

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	format "github.com/go-git/go-git/v5/plumbing/format/diff"
	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// FormatDiff returns the unified diff of one file, or "" if it is unchanged. A nil before or after means that the file does not exist.
func FormatDiff(path string, before, after []byte) string {
	if bytes.Equal(before, after) && (before == nil) == (after == nil) {
		return ""
	}
	p := patch{binary: IsBinary(before) || IsBinary(after)}
	if before != nil {
		p.from = patchFile{path, plumbing.ComputeHash(plumbing.BlobObject, before)}
	}
	if after != nil {
		p.to = patchFile{path, plumbing.ComputeHash(plumbing.BlobObject, after)}
	}
	if !p.binary {
		for _, segment := range diff.DoWithTimeout(string(before), string(after), time.Second) {
			p.chunks = append(p.chunks, chunk{segment})
		}
	}
	var out strings.Builder
	if err := format.NewUnifiedEncoder(&out, format.DefaultContextLines).Encode(p); err != nil {
		return fmt.Sprintf("cannot format the diff of %s: %v\n", path, err)
	}
	return out.String()
}

// patch, patchFile and chunk adapt one file to the interfaces of go-git's diff encoder.
type patch struct {
	from, to format.File
	binary   bool
	chunks   []format.Chunk
}

func (p patch) FilePatches() []format.FilePatch { return []format.FilePatch{p} }
func (p patch) Message() string                 { return "" }
func (p patch) IsBinary() bool                  { return p.binary }
func (p patch) Files() (from, to format.File)   { return p.from, p.to }
func (p patch) Chunks() []format.Chunk          { return p.chunks }

type patchFile struct {
	path string
	hash plumbing.Hash
}

func (f patchFile) Hash() plumbing.Hash     { return f.hash }
func (f patchFile) Mode() filemode.FileMode { return filemode.Regular }
func (f patchFile) Path() string            { return f.path }

type chunk struct{ diff diffmatchpatch.Diff }

func (c chunk) Content() string { return c.diff.Text }

func (c chunk) Type() format.Operation {
	switch c.diff.Type {
	case diffmatchpatch.DiffInsert:
		return format.Add
	case diffmatchpatch.DiffDelete:
		return format.Delete
	}
	return format.Equal
}
