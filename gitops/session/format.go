package session

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"miniclaude/gitops"
)

// This file, large_files.go and package event define the storage format, which docs/store.md describes.
// Every later version must be able to read it: do not change the JSON keys.
const (
	formatVersion = 1

	sessionRefs = "refs/miniclaude/sessions/"
	notesRef    = "refs/notes/miniclaude"
	stepTrailer = "Miniclaude-Step: "

	stateName  = "session.json"
	stepName   = "step.json"
	eventsName = "events.jsonl"
)

// SnapshotSubject is the subject prefix of a commit that contains the user's uncommitted changes.
const SnapshotSubject = "miniclaude: snapshot "

// getEntryPath returns the directory of log entry number (1-based). The fan-out keeps each tree small.
func getEntryPath(number int) string {
	return fmt.Sprintf("log/%d/%02d/%02d/", number/1024, number/32%32, number%32)
}

// State is the small, mutable part of a session. Data that grows is stored in the log.
type State struct {
	Format        int           `json:"format"`
	ID            string        `json:"id"`
	WorkTree      string        `json:"work_tree"` // its git directory, relative to the common directory
	Title         string        `json:"title"`     // a prefix of the first prompt
	Model         string        `json:"model"`
	Mode          string        `json:"mode"`
	Created       time.Time     `json:"created"`
	Updated       time.Time     `json:"updated"`
	Turns         int           `json:"turns"`
	Entries       int           `json:"entries"`
	JournalOffset JournalOffset `json:"folded"`

	Start               gitops.Head `json:"start"`                 // HEAD when the working branch was created
	Branch              string      `json:"branch,omitempty"`      // "" before the first step, and after undoing it or landing
	First               gitops.ID   `json:"first,omitzero"`        // the first step's commit
	Tip                 gitops.ID   `json:"tip,omitzero"`          // the branch tip after the session's last operation
	Top                 int         `json:"top,omitempty"`         // the entry of the last step that is not undone
	Depth               int         `json:"depth,omitempty"`       // the number of steps that are not undone
	LastUserChangeEntry int         `json:"last_saving,omitempty"` // the entry of the last such step that saved uncommitted changes
	Undone              []int       `json:"undone,omitempty"`      // the redo stack; the last entry is redone first
	Reverted            []int       `json:"reverted,omitempty"`
	LandedOn            string      `json:"landed_on,omitempty"`

	Anchors        []gitops.ID     `json:"anchors,omitempty"` // the parents of the session commit, which keep every step reachable
	PreservedFiles []PreservedFile `json:"kept,omitempty"`
	LargeFiles     LargeFileUsage  `json:"large_files,omitzero"`
}

// JournalOffset records how many bytes of a turn's event journal are already in the log.
type JournalOffset struct {
	Journal string `json:"journal"`
	Bytes   int64  `json:"bytes"`
}

// PreservedFile is a version of a user's file that undo will not restore and that may exist nowhere else.
type PreservedFile struct {
	Path Path      `json:"path"`
	Blob gitops.ID `json:"blob"`
}

// Step is one tool call that changed files, with the data needed to reverse it.
type Step struct {
	Entry                   int          `json:"entry"`
	Previous                int          `json:"previous,omitempty"`        // the entry of the preceding step
	PreviousUserChangeEntry int          `json:"previous_saving,omitempty"` // the entry of the nearest preceding step that saved uncommitted changes
	Depth                   int          `json:"depth"`                     // 1 for the first step on the branch
	Turn                    int          `json:"turn"`
	Subject                 string       `json:"subject"`
	Command                 bool         `json:"command,omitempty"` // its paths were detected by comparing the work tree
	Parent                  gitops.ID    `json:"parent,omitzero"`   // the branch before the step and its snapshot
	Snapshot                gitops.ID    `json:"snapshot,omitzero"`
	Commit                  gitops.ID    `json:"commit"`
	Files                   []FileChange `json:"files"`
	BackedUp                []Path       `json:"backed_up,omitempty"`     // changed files that are in no commit; see backup_store.go
	HasPrivateBlobs         bool         `json:"private_blobs,omitempty"` // some blob IDs in Files are placeholders; see unfiltered.go
	CreatedDirectories      []Path       `json:"made,omitempty"`          // by the call
	RemovedDirectories      []Path       `json:"gone,omitempty"`          // by the call
}

// FileChange is one path of a step, in the work tree, the index and the commits.
type FileChange struct {
	Path        Path              `json:"path"`
	Before      File              `json:"before,omitzero"`
	After       File              `json:"after,omitzero"`
	IndexBefore gitops.IndexEntry `json:"index_before,omitzero"`
	IndexAfter  gitops.IndexEntry `json:"index_after,omitzero"`
	Base        gitops.Entry      `json:"base,omitzero"` // in the parent
	From        gitops.Entry      `json:"from,omitzero"` // in the snapshot, if there is one
	To          gitops.Entry      `json:"to,omitzero"`   // in the step's commit
	// OffBranch marks uncommitted changes that contain a secret: undo restores them, but no commit includes them.
	OffBranch bool `json:"off_branch,omitempty"`
	// StillStaged is set if IndexAfter contains all that the user had staged.
	StillStaged bool `json:"still_staged,omitempty"`
}

// HasUserChanges reports whether the step moved uncommitted changes of the user at this path into a snapshot or the session.
func (f FileChange) HasUserChanges() bool {
	return f.OffBranch || f.From != f.Base || f.IndexBefore.Entry != f.Base && !f.StillStaged
}

// File identifies the unfiltered content and mode of a path on disk. The zero value is a missing file.
type File struct {
	Blob gitops.ID   `json:"blob"`
	Perm fs.FileMode `json:"perm,omitempty"`
	Link bool        `json:"link,omitempty"` // the blob is a symbolic link's target
}

// HasContent is false for the zero File.
func (f File) HasContent() bool { return !f.Blob.IsZero() }

// toTreeEntry returns the tree entry for f, without applying filters.
func (f File) toTreeEntry() gitops.Entry {
	switch {
	case !f.HasContent():
		return gitops.Entry{}
	case f.Link:
		return gitops.Entry{Mode: filemode.Symlink, ID: f.Blob}
	case f.Perm&0o100 != 0:
		return gitops.Entry{Mode: filemode.Executable, ID: f.Blob}
	}
	return gitops.NewBlobEntry(f.Blob)
}

// newFileFromEntry returns a File with content blob and the default permissions for entry's mode.
func newFileFromEntry(entry gitops.Entry, blob gitops.ID) File {
	switch {
	case entry.Mode == filemode.Symlink:
		return File{Blob: blob, Link: true}
	case entry.IsFile():
		return File{Blob: blob, Perm: fs.FileMode(entry.Mode).Perm()}
	}
	return File{}
}

// Path is a slash-separated path relative to the work tree root. JSON strings must be UTF-8,
// so other names are stored quoted.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) && !strings.HasPrefix(string(p), `"`) {
		return []byte(p), nil
	}
	return strconv.AppendQuote(nil, string(p)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler. Sessions can be fetched
// from remotes, so it rejects a path outside the work tree or inside .git.
func (p *Path) UnmarshalText(text []byte) (err error) {
	name := string(text)
	if strings.HasPrefix(name, `"`) {
		if name, err = strconv.Unquote(name); err != nil {
			return err
		}
	}
	if !isInsideWorkTree(name) {
		return fmt.Errorf("%q is not a path in the work tree", name)
	}
	*p = Path(name)
	return nil
}

// Note is the content of refs/notes/miniclaude for a step or a landed commit.
type Note struct {
	Session string `json:"session"`
	Prompt  string `json:"prompt"`
	Model   string `json:"model"`
	Tool    string `json:"tool,omitempty"`
	Call    string `json:"call,omitempty"` // a prefix of the arguments
	Reason  string `json:"reason,omitempty"`

	// A landed commit squashes the steps in the range StepsAfter..StepsUpTo.
	StepsAfter gitops.ID `json:"steps_after,omitzero"`
	StepsUpTo  gitops.ID `json:"steps_up_to,omitzero"`
}
