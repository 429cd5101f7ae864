package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"miniclaude/gitops"
)

// pendingCall is the work tree state before a tool call, sufficient to create its step after a crash.
type pendingCall struct {
	Head        gitops.Head `json:"head"`
	Subject     string      `json:"subject"`
	Note        Note        `json:"note"`
	Command     bool        `json:"command,omitempty"`
	KeepSecrets bool        `json:"keep_secrets,omitempty"`

	// WholeTree is set if any path may change. A path missing from Files matched HEAD before the call.
	WholeTree     bool           `json:"everything,omitempty"`
	Partial       bool           `json:"partial,omitempty"` // Directories omits those in HEAD; only the first release sets it
	IsExact       bool           `json:"exact,omitempty"`   // a path missing from Files and LFSPaths had its blob's bytes, unconverted
	LFSPaths      []Path         `json:"lfs,omitempty"`     // large unmodified files that Git LFS can restore
	Backups       []capturedFile `json:"backups,omitempty"` // the files excluded from commits that undo can restore
	NamedPaths    []Path         `json:"named,omitempty"`   // a file tool's paths
	Files         []capturedFile `json:"files"`
	Perms         []capturedFile `json:"perms,omitempty"`   // non-default permissions of files omitted from Files
	ExcludedPaths []Path         `json:"outside,omitempty"` // existing paths excluded from checkpoints; directories end in a slash
	Directories   []Path         `json:"folders,omitempty"` // directories that existed, possibly absent from HEAD

	scan *workTreeScan // nil during recovery, or if WholeTree is not set
}

type capturedFile struct {
	Path        Path              `json:"path"`
	File        File              `json:"file,omitzero"`
	Index       gitops.IndexEntry `json:"index,omitzero"`
	Unmodified  bool              `json:"unmodified,omitempty"` // according to git status
	BackupRange *byteRange        `json:"held,omitempty"`       // location in backupFile; nil if HEAD or the pre-image cache has the content
	IsCopied    bool              `json:"copied,omitempty"`     // the pre-image cache has the content
}

// stateCapture populates a pendingCall.
type stateCapture struct {
	*pendingCall
	repo    *gitops.Repo
	objects *gitops.ObjectStore
	tree    gitops.ID
	index   map[string]gitops.IndexEntry
	backup  *backupWriter
	aliases map[string]bool // see findAliasPaths

	previousScan *workTreeScan // of the turn's last command, or nil
}

// journalCall journals the state of paths, or of the whole work tree if paths is nil, before the call runs.
func (t *Turn) journalCall(call *pendingCall, paths []string) (err error) {
	t.backup.discardIfLarge()
	c := stateCapture{pendingCall: call, repo: t.repo, objects: t.repo.NewObjectStore(), backup: &t.backup, previousScan: t.lastScan}
	if c.tree, err = c.objects.ResolveTree(call.Head.Commit); err != nil {
		return err
	}
	for _, name := range paths {
		if !isInsideWorkTree(name) {
			return fmt.Errorf("%q is not a path in the work tree", name)
		}
		call.NamedPaths = append(call.NamedPaths, Path(name))
	}
	c.aliases = findAliasPaths(t.repo, paths)
	isCaptured := false
	if !call.WholeTree {
		isCaptured, err = c.captureNamedPaths(paths)
	}
	if err == nil && !isCaptured {
		err = c.captureWholeTree()
	}
	if err != nil {
		return err
	}
	t.lastScan = cmp.Or(call.scan, t.lastScan)
	for _, file := range call.Files {
		if file.Index.Unmerged {
			return fmt.Errorf("%s has an unresolved conflict: resolve it and git add it first", file.Path)
		}
	}
	durable := c.backup.needsSync
	if c.backup.needsSync = false; durable {
		if err := c.backup.file.Sync(); err != nil {
			return err
		}
	}
	return writeJournal(t.repo, callFile, call, durable)
}

// captureNamedPaths captures a file tool's paths. It returns false if directories or symlinks involve other paths too.
func (c *stateCapture) captureNamedPaths(paths []string) (isCaptured bool, err error) {
	lookup, isEachCommitted := slices.Clone(paths), true
	for _, name := range paths {
		info, err := os.Lstat(c.repo.GetAbsolutePath(name))
		if err == nil && !info.Mode().IsRegular() || findBlockingParent(c.repo, name) != "" {
			return false, nil
		}
		for dir := range iterateParentDirectories(name) {
			entry, err := c.objects.FindEntry(c.tree, dir)
			if err != nil || entry.IsPresent() && entry.Mode != filemode.Dir {
				return false, err
			}
			if !entry.IsPresent() {
				lookup = append(lookup, dir)
			}
			if isDirectory(c.repo.GetAbsolutePath(dir)) {
				c.Directories = append(c.Directories, Path(dir))
			}
		}
		entry, err := c.objects.FindEntry(c.tree, name)
		if err != nil || entry.Mode == filemode.Dir {
			return false, err
		}
		isEachCommitted = isEachCommitted && entry.IsPresent()
	}
	matchIgnoreRules := sync.OnceValues(func() ([]string, error) { return c.repo.MatchIgnoreRules(paths) })
	var reads sync.WaitGroup
	if !isEachCommitted { // the result is then almost always needed, so the two processes overlap
		reads.Go(func() { _, _ = matchIgnoreRules() })
	}
	c.index, err = c.repo.ReadIndex(lookup)
	if reads.Wait(); err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(c.index)), newOverlapPredicate(paths)) {
		return false, err
	}
	var ignored []string
	if slices.ContainsFunc(paths, func(name string) bool { return !c.index[name].IsPresent() }) {
		ignored, err = matchIgnoreRules()
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if err != nil {
			break
		}
		if c.index[name].IsPresent() || !slices.Contains(ignored, name) && c.repo.GetMetadataExclusionReason(name) == "" {
			err = c.captureFile(name)
		} else {
			err = c.captureExcludedFile(name)
		}
	}
	return true, err
}

// newOverlapPredicate returns a predicate for ancestors and descendants of paths (file/directory conflicts).
func newOverlapPredicate(paths []string) func(string) bool {
	named, ancestors := map[string]bool{}, map[string]bool{}
	for _, name := range paths {
		named[name] = true
		for dir := range iterateParentDirectories(name) {
			ancestors[dir] = true
		}
	}
	return func(name string) bool {
		return ancestors[name] || slices.ContainsFunc(slices.Collect(iterateParentDirectories(name)), func(dir string) bool { return named[dir] })
	}
}

// captureExcludedFile backs up a file tool's path that is excluded from commits, unless it is too large or unreadable.
func (c *stateCapture) captureExcludedFile(name string) (err error) {
	var file File
	isTooLarge := statPath(c.repo.GetAbsolutePath(name)).size > gitops.MaxBackupFileSize
	if !isTooLarge && !c.aliases[name] {
		file, err = copyWorkTreeFile(c.repo, name, c.repo.GetStatePath(preimageDirectory))
	}
	if isTooLarge || errors.Is(err, fs.ErrPermission) {
		c.ExcludedPaths = append(c.ExcludedPaths, Path(name))
		return nil
	}
	c.Backups = append(c.Backups, capturedFile{Path: Path(name), File: file, IsCopied: file.HasContent()})
	return err
}

// captureFile captures a file that may contain uncommitted changes, and backs up content that HEAD lacks.
func (c *stateCapture) captureFile(name string) error {
	file, err := readUnaliasedFile(c.repo, name, c.aliases)
	if errors.Is(err, fs.ErrPermission) {
		c.ExcludedPaths = append(c.ExcludedPaths, Path(name))
		return nil
	} else if err != nil {
		return err
	}
	committed, err := c.objects.FindFile(c.tree, name)
	if err != nil {
		return err
	}
	var backupRange *byteRange
	if file.HasContent() && file.Blob != committed.ID {
		if c.backup.ranges[file.Blob] == nil {
			if file, err = c.backup.appendFile(c.repo, name); err != nil {
				return err
			}
		}
		backupRange = c.backup.ranges[file.Blob]
	}
	c.Files = append(c.Files, capturedFile{Path: Path(name), File: file, Index: c.index[name], BackupRange: backupRange})
	return nil
}
