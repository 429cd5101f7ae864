package session

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"miniclaude/gitops"
)

// checkOutputsFile records the blob ID of each file that the last checks outside a turn wrote.
const checkOutputsFile = "check-outputs.json"

// captureUnrecoverableFiles backs up the files that git could not restore: excluded, untracked, modified and
// filtered ones. It captures nothing else, and returns the paths of those that are not excluded from commits.
func (c *stateCapture) captureUnrecoverableFiles() (isUncommitted map[string]bool, err error) {
	scanTime, err := readFileSystemTime(c.repo)
	if err != nil {
		return nil, err
	}
	status, err := c.repo.ReadStatus(true)
	if err != nil {
		return nil, err
	}
	hiddenPaths, err := listPathsHiddenFromStatus(c.repo)
	if err != nil {
		return nil, err
	}
	excluded := classifyStatus(status, c.isExcludedByMetadata)
	c.scan = &workTreeScan{time: scanTime, treeScan: scanTree(c.repo, []scanEntry{{path: "."}}, excluded, nil)}
	// Build output is expected to change.
	c.scan.files = slices.DeleteFunc(c.scan.files, func(file scanEntry) bool { return file.coverage == coverageGenerated })
	untracked := slices.DeleteFunc(status.Untracked, func(name string) bool { return isGeneratedName(path.Base(name), false) })
	paths := slices.Compact(slices.Sorted(slices.Values(slices.Concat(status.Changed, untracked, hiddenPaths))))
	isUncommitted = map[string]bool{}
	for i, metadata := range statPaths(c.repo, paths) {
		if name := paths[i]; metadata.isFile() && excluded[name] == coverageCommitted && isInsideWorkTree(name) {
			isUncommitted[name] = true
			c.scan.files = append(c.scan.files, scanEntry{path: name, root: name, metadata: metadata, coverage: coverageBackedUp})
		}
	}
	cache := loadPreimageCache(c.repo, scanTime)
	if err := c.captureExcludedFiles(cache); err != nil {
		return nil, err
	}
	return isUncommitted, cache.saveCopyIndex()
}

// listPathsHiddenFromStatus returns the files whose changes git status may omit, because of a clean filter or an index flag.
func listPathsHiddenFromStatus(r *gitops.Repo) ([]string, error) {
	drivers, err := listConcealingFilters(r)
	if err != nil {
		return nil, err
	}
	paths, err := listFilteredFiles(r, drivers)
	if err != nil {
		return nil, err
	}
	index, err := r.ListIndex(nil)
	for _, file := range index {
		if file.AssumeUnchanged || file.SkipWorktree {
			paths = append(paths, file.Path)
		}
	}
	return paths, err
}

// compareAroundRun calls run between captureUnrecoverableFiles and the comparison. After an error, run was not called.
func (s *Session) compareAroundRun(run func()) (*comparison, error) {
	call := &pendingCall{Command: true}
	capture := stateCapture{pendingCall: call, repo: s.repo}
	isUncommitted, err := capture.captureUnrecoverableFiles()
	if err != nil {
		return nil, fmt.Errorf("the command was not run, because uncommitted and ignored files could not be backed up first: %w", err)
	}
	run()
	c := &comparison{transaction: s.beginTransaction(), call: call, repo: s.repo}
	c.compareExcludedFiles(treeScan{})
	// The remaining files are those whose content is masked in the transcript.
	call.scan.files = slices.DeleteFunc(call.scan.files, func(file scanEntry) bool { return isUncommitted[file.path] })
	return c, nil
}

// RunWithBackups calls run, which makes no step, such as the check command. Uncommitted and excluded files that run
// overwrites are backed up all the same, and the notices locate the backups. After an error in the capture, run is not called.
func (t *Turn) RunWithBackups(run func()) (notices []string, err error) {
	if !t.repo.IsRepository() {
		run()
		return nil, nil
	}
	c, err := t.session.compareAroundRun(run)
	if err != nil {
		return nil, err
	}
	_, err = c.storeExcludedChanges(false)
	outcome := CheckpointResult{Notices: c.notices, UncoveredPaths: c.listUncoveredPaths()}
	t.recordCoverage(c.call, &outcome)
	return outcome.Notices, err
}

// RunWithBackups is Turn.RunWithBackups outside a turn. No session owns the backups, so they are preserved copies.
func RunWithBackups(r *gitops.Repo, run func()) (notices []string, err error) {
	if !r.IsRepository() {
		run()
		return nil, nil
	}
	if !r.HoldsWorkTreeLock() {
		if err := r.LockWorkTree(); err != nil {
			return nil, err
		}
		defer r.UnlockWorkTree()
		if notices, err = recoverLocked(r); err != nil {
			return notices, err
		}
	}
	c, err := New(r).compareAroundRun(run)
	if err != nil {
		return notices, err
	}
	if paths := c.listUncoveredPaths(); len(paths) > 0 {
		c.notices = append(c.notices, c.session.formatUncoveredNotice(paths))
	}
	err = c.preserveOverwrittenFiles()
	return append(notices, c.notices...), err
}

// preserveOverwrittenFiles copies the earlier content of c.excludedChanges to preserved
// directories. It adds a notice for each version that an earlier check did not write.
func (c *comparison) preserveOverwrittenFiles() error {
	if len(c.excludedChanges) == 0 {
		return nil
	}
	outputs := map[Path]gitops.ID{}
	if stored, _ := readJournal[map[Path]gitops.ID](c.repo, checkOutputsFile); stored != nil { // without it, every version is the user's
		maps.Copy(outputs, *stored)
	}
	copies := newPreservedCopies(c.repo)
	for _, change := range c.excludedChanges {
		previous := change.before
		isGenerated := outputs[previous.Path] == previous.File.Blob
		if delete(outputs, previous.Path); change.after.HasContent() {
			outputs[previous.Path] = change.after.Blob
		}
		if !previous.File.HasContent() {
			continue
		}
		err := c.readBackup(previous, func(content io.Reader) error {
			data, err := io.ReadAll(content)
			if err != nil {
				return err
			}
			return copies.saveCopy(previous.Path, FileVersion{Content: data, Perm: 0o600, IsLink: previous.File.Link}, isGenerated)
		})
		if err != nil {
			return fmt.Errorf("cannot keep the version of %s that the check replaced: %w; it is %s until the next command", previous.Path, err, getPreimagePath(c.repo, previous.File.Blob.String()))
		}
		if !isGenerated {
			c.notices = append(c.notices, fmt.Sprintf("%s was changed by the check; the earlier version is kept for %d days at %s",
				c.session.formatRelativePaths(string(previous.Path)), preservedRetentionDays, copies.getCopyPath(previous.Path, false)))
		}
	}
	prunePreservedCopies(c.repo, maxGeneratedCopyBytes)
	return writeJournal(c.repo, checkOutputsFile, outputs, false)
}
