package session

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"miniclaude/gitops"
)

// baselineFile exists while RunWithoutChanges may have replaced files.
const baselineFile = "baseline-1.json"

// baselineJournal contains both versions of each file, so recovery needs no git object.
type baselineJournal struct {
	Branch  string       `json:"branch,omitempty"`
	Changes []TurnChange `json:"changes"`
	// MissingDirectories are the parents of Changes that did not exist before the files were replaced, sorted.
	MissingDirectories []Path `json:"missing_directories,omitempty"`
	// IsTrial marks a journal of RunWithFiles: Original is then the content on trial.
	IsTrial bool `json:"trial,omitempty"`
}

// describeSavedFiles names the Current versions in a message.
func (j baselineJournal) describeSavedFiles() string {
	if j.IsTrial {
		return "the files that a candidate replaced"
	}
	return "the turn's changes"
}

// extensionsWithoutWait belong to languages whose tools detect a change within one second. Python does with backdatePythonFiles.
var extensionsWithoutWait = strings.Fields(".go .py .js .jsx .mjs .cjs .ts .tsx .mts .cts .rs .java")

// backdatePythonFiles gives each Python file on trial a time that its content determines. A bytecode
// cache entry, which is valid for one time in seconds and one size, then never serves another candidate.
func (j baselineJournal) backdatePythonFiles(r *gitops.Repo) (err error) {
	const epochStart, epochSeconds = 500_000_000, 1_000_000_000
	for _, change := range j.Changes {
		if name := string(change.Path); filepath.Ext(name) == ".py" {
			modificationTime := time.Unix(epochStart+int64(crc32.ChecksumIEEE(change.Original.Content))%epochSeconds, 0)
			err = errors.Join(err, os.Chtimes(r.GetAbsolutePath(name), time.Time{}, modificationTime))
		}
	}
	return err
}

// getBaselinePath returns the path of a state file: in the git directory, or hidden in a non-repository directory.
func getBaselinePath(r *gitops.Repo, name string) string {
	if r.IsRepository() {
		return r.GetStatePath(name)
	}
	return r.GetAbsolutePath(".miniclaude-" + name)
}

// lockBaseline excludes other processes from a non-repository directory. In a repository, the caller holds the work tree lock.
func lockBaseline(r *gitops.Repo) (unlock func(), err error) {
	if r.IsRepository() {
		return func() {}, nil
	}
	lock := flock.New(getBaselinePath(r, "baseline.lock"))
	if isLocked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !isLocked {
		return nil, gitops.ErrWorkTreeLocked
	}
	return func() { os.Remove(lock.Path()); lock.Close() }, nil
}

func (j baselineJournal) writeJournal(r *gitops.Repo) error {
	target := getBaselinePath(r, baselineFile)
	if err := createFileVersion(target+".new", FileVersion{Content: encodeJSONLine(j), Perm: 0o600}); err != nil {
		return errors.Join(err, os.Remove(target+".new"))
	}
	return os.Rename(target+".new", target)
}

// createFileVersion writes version durably to absolutePath, replacing a leftover temporary file.
func createFileVersion(absolutePath string, version FileVersion) error {
	if err := os.MkdirAll(filepath.Dir(absolutePath), 0o777); err != nil {
		return err
	}
	os.Remove(absolutePath)
	if version.IsLink {
		return os.Symlink(string(version.Content), absolutePath)
	}
	file, err := os.OpenFile(absolutePath, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(version.Content)
	return errors.Join(err, file.Chmod(version.Perm), file.Sync(), file.Close())
}

// waitForNextSecond makes the next write newer, in whole seconds, than every earlier one.
// That is the resolution at which Python's bytecode cache and macOS's make detect a changed source.
func waitForNextSecond() {
	const clockGranularity = 20 * time.Millisecond // file times come from a coarser clock
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + clockGranularity)))
}

// replaceFiles puts each file in its Original or its Current state. It skips and returns those that are in neither.
func (j baselineJournal) replaceFiles(r *gitops.Repo, toOriginal bool) (conflicts []TurnChange, err error) {
	if !j.IsTrial || slices.ContainsFunc(j.Changes, func(change TurnChange) bool {
		return !slices.Contains(extensionsWithoutWait, filepath.Ext(string(change.Path)))
	}) {
		waitForNextSecond()
	}
	for _, isWriting := range []bool{false, true} { // removals first: a directory may replace a file
		for _, change := range j.Changes {
			from, to := change.Original, change.Current
			if toOriginal {
				from, to = to, from
			}
			if to.Exists != isWriting {
				continue
			}
			isReplaced, replaceErr := replaceFileVersion(r, string(change.Path), from, to)
			if err = errors.Join(err, replaceErr); !isReplaced {
				conflicts = append(conflicts, change)
			}
		}
	}
	if j.IsTrial && toOriginal && err == nil && len(conflicts) == 0 {
		err = j.backdatePythonFiles(r)
	}
	return conflicts, err
}

// replaceFileVersion writes to at name if its content is that of from or to.
func replaceFileVersion(r *gitops.Repo, name string, from, to FileVersion) (isReplaced bool, err error) {
	target := r.GetAbsolutePath(name)
	temporary := filepath.Join(filepath.Dir(target), gitops.TempFileName)
	if to.Exists && findBlockingPath(r, name, func(string) bool { return false }) != "" {
		return false, nil
	}
	if findBlockingParent(r, name) == "" {
		defer os.Remove(temporary)
	}
	if to.Exists { // before the comparison, so that only the rename follows it
		if err := createFileVersion(temporary, to); err != nil {
			return false, err
		}
	}
	actual, err := readFileVersion(r, name)
	switch {
	case errors.Is(err, errBaselineTooLarge):
		return false, nil
	case err != nil:
		return false, err
	case actual.hasSameContent(to) && actual.Perm == to.Perm:
		return true, nil
	case !actual.hasSameContent(from) && !actual.hasSameContent(to):
		return false, nil
	case !to.Exists:
		return true, os.Remove(target)
	}
	removeEmptyDirectories(target)
	return true, os.Rename(temporary, target)
}

// restoreFiles returns the files to their Current state and removes the journal.
// The notice names the files that it must not overwrite, and where their Current version is.
func (j baselineJournal) restoreFiles(r *gitops.Repo) (notice string, err error) {
	var head gitops.Head
	if r.IsRepository() {
		head, err = r.ReadHead()
	}
	conflicts, cause := slices.Clone(j.Changes), "the branch was switched"
	if err == nil && head.Branch == j.Branch {
		conflicts, err = j.replaceFiles(r, false)
		cause = "a file was written"
	}
	copies := newPreservedCopies(r)
	var names []string
	for _, change := range conflicts {
		if !change.IsGenerated { // the check is expected to rewrite its outputs
			names = append(names, string(change.Path))
		}
		if change.Current.Exists && err == nil {
			err = copies.saveCopy(change.Path, change.Current, change.IsGenerated)
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot restore %s: %w; nothing is lost, and the next git mc command restores them", j.describeSavedFiles(), err)
	}
	if len(names) > 0 {
		situation, savedVersion := "the check ran without the turn's changes", "the agent's version"
		if j.IsTrial {
			situation, savedVersion = "a candidate was being tested", "the version before the candidate"
		}
		notice = fmt.Sprintf("%s while %s, so %s stayed as found", cause, situation, formatList(names))
		if isDirectory(copies.directory) {
			notice += fmt.Sprintf("; for %d days, %s is in %s", preservedRetentionDays, savedVersion, copies.directory)
		}
	}
	prunePreservedCopies(r, maxGeneratedCopyBytes)
	for _, missing := range slices.Backward(j.MissingDirectories) {
		removeDirectoryIfEmpty(r, string(missing))
	}
	if err := os.Remove(getBaselinePath(r, baselineFile)); !errors.Is(err, fs.ErrNotExist) {
		return notice, err
	}
	return notice, nil
}

// recoverBaseline restores the files that a killed RunWithoutChanges left in their Original state.
func recoverBaseline(r *gitops.Repo) (notices []string, err error) {
	if _, err := os.Lstat(getBaselinePath(r, baselineFile)); err != nil {
		return nil, nil
	}
	unlock, err := lockBaseline(r)
	if err != nil {
		return nil, err
	}
	defer unlock()
	var journal baselineJournal
	data, err := os.ReadFile(getBaselinePath(r, baselineFile))
	if err == nil {
		err = json.Unmarshal(data, &journal)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s, which has the files of an interrupted check: %w; move it away to continue", getBaselinePath(r, baselineFile), err)
	}
	notice, err := journal.restoreFiles(r)
	if err != nil {
		return nil, err
	}
	return []string{cmp.Or(notice, "restored "+journal.describeSavedFiles()+" after an interrupted check")}, nil
}
