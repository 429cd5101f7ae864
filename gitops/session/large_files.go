package session

import (
	"cmp"
	"io"
	"os"
	"slices"

	"miniclaude/gitops"
)

// Once a turn has stored largeFileBudget bytes of files over largeFileSize, it defers
// further rewrites of those files by commands, and stores only their last version.
const (
	largeFileSize   = 256 << 10
	largeFileBudget = 16 << 20
)

// LargeFileUsage tracks the large files that one turn has stored.
type LargeFileUsage struct {
	Turn        int         `json:"turn"`
	StoredBytes int64       `json:"stored_bytes"`
	Files       []LargeFile `json:"files,omitempty"`
}

// LargeFile is a large file that a step has stored. Its rewrite is deferred if Latest differs from Stored.
type LargeFile struct {
	Path      Path         `json:"path"`
	Committed gitops.Entry `json:"committed"` // in the step's commit
	Stored    File         `json:"stored"`    // on disk after that step
	Latest    File         `json:"latest"`    // on disk after the last call; the blob may not be stored
	// HasUserHunks is set if Stored contains uncommitted changes of the user that Committed lacks.
	HasUserHunks bool `json:"user_hunks,omitempty"`
}

// captureStoredVersion returns the pre-call state that makes the next step start from file.Stored.
func (file LargeFile) captureStoredVersion(index gitops.IndexEntry) capturedFile {
	return capturedFile{Path: file.Path, File: file.Stored, Index: index, Unmodified: !file.HasUserHunks}
}

// deferLargeFiles returns paths without the rewrites that exceed largeFileBudget.
func (c *comparison) deferLargeFiles(paths []string) (remaining []string, err error) {
	usage := &c.next.LargeFiles
	if usage.Turn != c.next.Turns {
		*usage = LargeFileUsage{}
	}
	usage.Files = slices.Clone(usage.Files)
	var deferred []string
	for _, name := range paths {
		index := slices.IndexFunc(usage.Files, func(file LargeFile) bool { return string(file.Path) == name })
		if index >= 0 {
			isDeferred, err := c.deferRewrite(&usage.Files[index])
			if err != nil {
				return nil, err
			}
			if isDeferred {
				deferred = append(deferred, name)
				continue
			}
			usage.Files = slices.Delete(usage.Files, index, index+1)
		}
		remaining = append(remaining, name)
	}
	if c.deferredPaths = deferred; len(deferred) > 0 {
		c.notices = append(c.notices, "this version is not stored, because the turn keeps rewriting a large file; its last version becomes a step when the turn ends: "+c.session.formatRelativePaths(deferred...))
	}
	return remaining, nil
}

// deferRewrite reports whether the call's change to file is deferred. A version that the user wrote never is.
func (c *comparison) deferRewrite(file *LargeFile) (isDeferred bool, err error) {
	name := string(file.Path)
	previous, isCaptured := c.before[name]
	if !isCaptured { // the file matched HEAD
		previous = file.captureStoredVersion(gitops.IndexEntry{Entry: file.Committed})
	}
	committed, err := c.FindFile(c.treeAfter, name)
	if err != nil || committed != file.Committed || previous.File != file.Latest {
		return false, err
	}
	info, statErr := os.Lstat(c.repo.GetAbsolutePath(name))
	if c.call.Command && c.next.LargeFiles.StoredBytes >= largeFileBudget && statErr == nil && info.Size() > largeFileSize {
		if current, err := readFile(c.repo, name, io.Discard); err == nil && current.HasContent() {
			file.Latest = current
			return true, nil
		}
	}
	if file.Latest != file.Stored { // otherwise the deferred version would be snapshotted as the user's
		c.before[name] = file.captureStoredVersion(previous.Index)
	}
	return false, nil
}

// recordLargeFile adds f to the turn's usage if it is large. wholeVersion is f.To before separateUserChanges.
func (c *comparison) recordLargeFile(f FileChange, wholeVersion gitops.Entry) {
	if size := c.GetBlobSize(f.After.Blob); size > largeFileSize {
		usage := &c.next.LargeFiles
		usage.Turn, usage.StoredBytes = c.next.Turns, usage.StoredBytes+size
		usage.Files = append(usage.Files, LargeFile{f.Path, f.To, f.After, f.After, f.To != wholeVersion})
	}
}

// storeDeferredFiles stores the last version of each deferred file as one step. A file that the user
// has changed since stays uncommitted, as do all of them if the working branch cannot take a step.
func (s *Session) storeDeferredFiles() (CheckpointResult, error) {
	deferred := slices.DeleteFunc(slices.Clone(s.LargeFiles.Files), func(file LargeFile) bool { return file.Latest == file.Stored })
	if len(deferred) == 0 || s.LargeFiles.Turn != s.Turns {
		return CheckpointResult{}, nil
	}
	head, err := s.readHead()
	if err != nil || !s.isBranchCheckedOut(head) || s.repo.GetOperationInProgress() != "" {
		return CheckpointResult{}, err
	}
	objects := s.repo.NewObjectStore()
	tree, err := objects.ResolveTree(head.Commit)
	if err != nil {
		return CheckpointResult{}, err
	}
	lastNote := cmp.Or(readNote(s.repo, s.Tip), &Note{Prompt: s.Title})
	call := &pendingCall{Head: head, Command: true, Note: Note{Session: s.ID, Prompt: lastNote.Prompt, Model: s.Model}}
	var names []string
	for _, file := range deferred {
		name := string(file.Path)
		current, readErr := readFile(s.repo, name, io.Discard)
		committed, treeErr := objects.FindFile(tree, name)
		index, indexErr := s.repo.ReadIndex([]string{name})
		if err := cmp.Or(treeErr, indexErr); err != nil {
			return CheckpointResult{}, err
		}
		if readErr == nil && current == file.Latest && committed == file.Committed {
			call.Files, names = append(call.Files, file.captureStoredVersion(index[name])), append(names, name)
		}
	}
	call.Subject = collapseWhitespace("store the last version of " + formatList(names))
	return s.finishCall(call, false)
}
