package session

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
)

// maxBaselineBytes limits the total size of the files that ListTurnChanges loads into memory.
const maxBaselineBytes = 64 << 20

var errBaselineTooLarge = fmt.Errorf("the changed files are larger than %d MB", maxBaselineBytes>>20)

// FileVersion is the exact state of a path, whether or not git has it.
type FileVersion struct {
	Exists  bool        `json:"exists,omitempty"`
	Content []byte      `json:"content,omitempty"` // the target, if IsLink
	Perm    fs.FileMode `json:"perm,omitempty"`
	IsLink  bool        `json:"link,omitempty"`
}

func (v FileVersion) hasSameContent(other FileVersion) bool {
	return v.Exists == other.Exists && v.IsLink == other.IsLink && bytes.Equal(v.Content, other.Content)
}

// TurnChange is a path with its state before the turn and its current state.
type TurnChange struct {
	Path     Path        `json:"path"`
	Original FileVersion `json:"original"`
	Current  FileVersion `json:"current"`
	// IsGenerated marks a new or ignored file that only commands wrote, such as a build output or a log.
	IsGenerated bool `json:"generated,omitempty"`
}

// originalFiles supplements a turn's steps with the pre-images of files that have no commit.
type originalFiles struct {
	versions map[string]FileVersion
	err      error // why the state before the turn is not fully known
}

func readFileVersion(r *gitops.Repo, name string) (FileVersion, error) {
	reader, size, file, err := openFile(r, name)
	if reader == nil || err != nil {
		return FileVersion{}, err
	}
	defer reader.Close()
	if size > maxBaselineBytes {
		return FileVersion{}, errBaselineTooLarge
	}
	content, err := io.ReadAll(reader)
	return FileVersion{Exists: true, Content: content, Perm: file.Perm, IsLink: file.Link}, err
}

// recordOriginalFiles reads the paths of c that this turn has not changed yet. Call finish after the call has run.
func (t *Turn) recordOriginalFiles(c Change) (finish func()) {
	if t.originals.versions == nil {
		t.originals.versions = map[string]FileVersion{}
	}
	hasUnknownPaths := c.Paths == nil
	for _, name := range c.Paths {
		hasUnknownPaths = hasUnknownPaths || isDirectory(t.repo.GetAbsolutePath(name))
		if _, isRecorded := t.originals.versions[name]; !isRecorded && isInsideWorkTree(name) && !slices.Contains(t.changedPaths, name) {
			version, err := readFileVersion(t.repo, name)
			t.originals.versions[name], t.originals.err = version, cmp.Or(t.originals.err, err)
		}
	}
	if t.repo.IsRepository() || !hasUnknownPaths {
		return func() {}
	}
	before := t.repo.ScanFiles()
	return func() {
		if changed := before.ListChanges(t.repo.ScanFiles()); len(changed) > 0 {
			t.originals.err = fmt.Errorf("%s changed %s outside a git repository", c.Call.Name, formatList(changed))
		}
	}
}

// boundedBuffer is a writer that fails beyond maxBytes.
type boundedBuffer struct {
	data     []byte
	maxBytes int
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > b.maxBytes {
		return 0, errBaselineTooLarge
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// ListTurnChanges returns, sorted by path, the files that this turn changed and that still differ from
// their original state. It returns an error if that state is unknown or too large.
func (t *Turn) ListTurnChanges() (changes []TurnChange, err error) {
	if t.originals.err != nil {
		return nil, t.originals.err
	}
	originals := map[string]FileVersion{}
	maps.Copy(originals, t.originals.versions)
	remainingBytes := maxBaselineBytes
	isGenerated, store := map[string]bool{}, t.session.beginTransaction()
	for _, step := range t.steps {
		updates, err := t.session.loadManifest(step)
		if err != nil {
			return nil, err
		}
		excludedCount := len(updates)
		for _, f := range step.Files {
			updates = append(updates, fileUpdate{Path: f.Path, Old: f.Before})
		}
		for i, update := range updates {
			name := string(update.Path)
			if _, isRecorded := originals[name]; isRecorded {
				isGenerated[name] = isGenerated[name] && step.Command
				continue
			}
			content := &boundedBuffer{maxBytes: remainingBytes}
			if update.Old.HasContent() {
				if err := store.copyStoredContent(content, update.Old.Blob); err != nil {
					return nil, fmt.Errorf("cannot read the earlier version of %s: %w", name, err)
				}
			}
			remainingBytes -= len(content.data)
			originals[name] = FileVersion{Exists: update.Old.HasContent(), Content: content.data, Perm: update.Old.Perm, IsLink: update.Old.Link}
			isGenerated[name] = step.Command && (i < excludedCount || !update.Old.HasContent())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(originals)) {
		current, err := readFileVersion(t.repo, name)
		if remainingBytes -= len(current.Content); err != nil || remainingBytes < 0 {
			return nil, cmp.Or(err, errBaselineTooLarge)
		}
		if original := originals[name]; !current.hasSameContent(original) || current.Perm != original.Perm {
			changes = append(changes, TurnChange{Path(name), original, current, isGenerated[name]})
		}
	}
	return changes, nil
}

// RunWithoutChanges puts the files of changes in their Original state, calls run, and restores their Current
// state. It moves no ref and leaves the index alone. After a crash, RecoverJournal restores the files.
// A file that is written in the meantime is never overwritten; unless it IsGenerated, the error then names it.
func (t *Turn) RunWithoutChanges(changes []TurnChange, run func()) error {
	return t.runJournalled(baselineJournal{Changes: changes}, run)
}

// RunWithFiles gives the files at the slash-separated paths the given contents, calls run, and restores
// them, with the guarantees of RunWithoutChanges. A missing file is created, and then removed.
func (t *Turn) RunWithFiles(contents map[string][]byte, run func()) error {
	journal := baselineJournal{IsTrial: true}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		current, err := readFileVersion(t.repo, name)
		if err != nil {
			return err
		}
		if current.IsLink || !isInsideWorkTree(name) {
			return fmt.Errorf("cannot try a change to %s, which is a symbolic link or outside the work tree", name)
		}
		trial := FileVersion{Exists: true, Content: contents[name], Perm: cmp.Or(current.Perm, 0o644)}
		journal.Changes = append(journal.Changes, TurnChange{Path: Path(name), Original: trial, Current: current})
	}
	if err := t.startWatchdog(); err != nil {
		return err
	}
	return t.runJournalled(journal, run)
}

// startWatchdog has `git mc status` recover the journal if this process is killed. Otherwise a
// rejected candidate would stay in the work tree, where the user could commit it, until the next command.
func (t *Turn) startWatchdog() error {
	program, err := os.Executable()
	if t.cancelWatchdog != nil || !t.repo.IsRepository() || !strings.HasPrefix(filepath.Base(program), "git-mc") {
		return err
	}
	t.cancelWatchdog, err = subprocess.StartWatchdog(t.repo.Root, program, "status")
	return err
}

// runJournalled calls run while the files of journal are in their Original state.
func (t *Turn) runJournalled(journal baselineJournal, run func()) error {
	changes := journal.Changes
	for _, change := range changes {
		for directory := range iterateParentDirectories(string(change.Path)) {
			if !isDirectory(t.repo.GetAbsolutePath(directory)) {
				journal.MissingDirectories = append(journal.MissingDirectories, Path(directory))
			}
		}
	}
	slices.Sort(journal.MissingDirectories)
	if t.repo.IsRepository() {
		head, err := t.repo.ReadHead()
		if err != nil {
			return err
		}
		journal.Branch = head.Branch
	}
	unlock, err := lockBaseline(t.repo)
	if err != nil {
		return err
	}
	defer unlock()
	if err := journal.writeJournal(t.repo); err != nil {
		return fmt.Errorf("cannot save %s: %w", journal.describeSavedFiles(), err)
	}
	conflicts, err := journal.replaceFiles(t.repo, true)
	if err == nil && len(conflicts) == 0 {
		t.removeCreatedDirectories(changes)
		run()
	}
	notice, restoreErr := journal.restoreFiles(t.repo)
	if err = errors.Join(err, restoreErr); err == nil && notice != "" {
		err = errors.New(notice)
	} else if err == nil && len(conflicts) > 0 {
		err = fmt.Errorf("%s changed before the check could run; run it again", conflicts[0].Path)
	}
	return err
}

// removeCreatedDirectories removes the parents of changes that the turn created, if they are empty.
func (t *Turn) removeCreatedDirectories(changes []TurnChange) {
	isCreated := map[Path]bool{}
	for _, step := range t.steps {
		for _, directory := range step.CreatedDirectories {
			isCreated[directory] = true
		}
	}
	for _, change := range changes {
		for directory := range iterateParentDirectories(string(change.Path)) {
			if isCreated[Path(directory)] {
				removeDirectoryIfEmpty(t.repo, directory)
			}
		}
	}
}

func removeDirectoryIfEmpty(r *gitops.Repo, name string) {
	if findBlockingParent(r, name) == "" && isDirectory(r.GetAbsolutePath(name)) {
		os.Remove(r.GetAbsolutePath(name))
	}
}
