package session

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"miniclaude/gitops"
)

// excludedChange is a change to a file that is excluded from commits and that undo can restore from a backup.
type excludedChange struct {
	before capturedFile
	after  File
}

// compareExcludedFiles records the changes to the files that were excluded from commits, and the files in created.
func (c *comparison) compareExcludedFiles(created treeScan) {
	isBackedUp, isUnchanged := map[string]bool{}, map[string]bool{}
	for _, file := range c.call.Backups {
		isBackedUp[string(file.Path)] = true
	}
	if scan := c.call.scan; scan != nil {
		for i, current := range statPaths(c.repo, listEntryPaths(scan.files)) {
			file := scan.files[i]
			if c.aliases[file.path] {
				current = fileMetadata{}
			}
			if isBackedUp[file.path] {
				isUnchanged[file.path] = !current.mayDifferFrom(file.metadata, scan.time)
			} else if current != file.metadata {
				c.addUncoveredChange(file, current)
			}
		}
	} else {
		for _, name := range c.call.ExcludedPaths {
			if exists := hasPath(c.repo, string(name)); !isBackedUp[string(name)] && (!exists || slices.Contains(c.call.NamedPaths, name)) {
				c.addUncoveredChange(scanEntry{path: string(name)}, fileMetadata{exists: exists})
			}
		}
	}
	for _, previous := range c.call.Backups {
		if !isUnchanged[string(previous.Path)] {
			c.addExcludedChange(previous)
		}
	}
	for _, file := range created.files {
		switch {
		case isBackedUp[file.path]:
		case file.coverage == coverageBackedUp:
			c.addExcludedChange(capturedFile{Path: Path(file.path)})
		default:
			c.addUncoveredChange(file, file.metadata)
		}
	}
	for _, directory := range created.directories {
		if directory.metadata.mode.IsDir() && !directory.isListed {
			c.addUncoveredChange(directory, directory.metadata)
		}
	}
}

// addExcludedChange records the change, if there is one, to a file whose earlier state is previous.
// Undo leaves a new file that is too large to back up, or that may be the only copy of a deleted one.
func (c *comparison) addExcludedChange(previous capturedFile) {
	name := string(previous.Path)
	metadata := statPath(c.repo.GetAbsolutePath(name))
	if !previous.File.HasContent() && metadata.isFile() && (len(c.deletedExcluded) > 0 || metadata.size > gitops.MaxBackupFileSize) {
		c.uncoveredPaths = append(c.uncoveredPaths, name)
		return
	}
	current, err := readUnaliasedFile(c.repo, name, c.aliases)
	if err != nil {
		current = File{} // the backup is still stored, and undo reports why it cannot read the file
	}
	if current != previous.File {
		c.excludedChanges = append(c.excludedChanges, excludedChange{previous, current})
	} else if err != nil {
		c.uncoveredPaths = append(c.uncoveredPaths, name)
	}
}

// addUncommittedChange records the change f, which may not be committed, as an excluded change.
func (c *comparison) addUncommittedChange(f FileChange, fromHead bool) {
	if !fromHead {
		c.addExcludedChange(c.before[string(f.Path)])
	} else if !f.Base.IsPresent() {
		c.addExcludedChange(capturedFile{Path: f.Path})
	} else {
		c.uncoveredPaths = append(c.uncoveredPaths, string(f.Path)) // git restore has its earlier content
	}
}

// addUncoveredChange records that entry, which has no backup, now has the metadata current.
func (c *comparison) addUncoveredChange(entry scanEntry, current fileMetadata) {
	c.uncoveredPaths = append(c.uncoveredPaths, entry.formatReportedPath())
	if !current.exists {
		c.deletedExcluded = append(c.deletedExcluded, entry.path)
	}
}

// hasDeletedExcludedFile reports whether the call deleted a file that is excluded from commits.
func (c *comparison) hasDeletedExcludedFile() bool {
	return len(c.deletedExcluded) > 0 || slices.ContainsFunc(c.excludedChanges, func(change excludedChange) bool { return !change.after.HasContent() })
}

// storeExcludedChanges copies the earlier content of each excluded change to the session's backups. It returns
// their paths if hasStep is true; otherwise undo cannot reach the backups, and notices locate them.
func (c *comparison) storeExcludedChanges(hasStep bool) (paths []Path, err error) {
	slices.SortFunc(c.excludedChanges, func(a, b excludedChange) int { return cmp.Compare(a.before.Path, b.before.Path) })
	var manifest []fileUpdate
	for _, change := range c.excludedChanges {
		previous := change.before
		if blob := previous.File.Blob; previous.File.HasContent() && !c.session.hasBackup(blob) {
			if err := c.readBackup(previous, func(content io.Reader) error { return c.session.saveBackup(previous.Path, blob, content) }); err != nil {
				return nil, err
			}
		}
		if !hasStep && previous.File.HasContent() && !c.session.isAgentVersion(previous.File.Blob) {
			c.reportUnrestoredBackup(previous.Path, previous.File.Blob, "was changed outside a step, so undo does not restore it")
		}
		manifest, paths = append(manifest, fileUpdate{previous.Path, previous.File, change.after}), append(paths, previous.Path)
	}
	if len(paths) == 0 {
		return nil, nil
	}
	manifestName := formatManifestName(c.next.Entries+1, "")
	if !hasStep {
		manifestName = formatManifestName(c.next.Entries+1, fmt.Sprint("-", time.Now().UnixNano()))
	}
	if err := c.session.saveManifest(manifestName, manifest); err != nil {
		return nil, err
	}
	if c.session.pruneSupersededBackups(maxSupersededBackupBytes); !hasStep {
		return nil, nil
	}
	if !c.call.Command {
		c.call.Note.Call = "" // the arguments contain the file's text
	}
	c.notices = append(c.notices, "changed but not committed; undo restores from a private backup: "+c.session.formatRelativePaths(Step{BackedUp: paths}.ListPaths()...))
	return paths, nil
}

func (c *comparison) listUncoveredPaths() []string {
	return slices.Compact(slices.Sorted(slices.Values(c.uncoveredPaths)))
}

func (s *Session) formatUncoveredNotice(paths []string) string {
	return "changed without a backup, so undo cannot restore it: " + s.formatRelativePaths(paths...)
}

// listUnscannedDirectories returns the directories with more entries than the scan before call listed.
func (call *pendingCall) listUnscannedDirectories() (paths []string) {
	if call.scan == nil {
		return nil
	}
	for _, directory := range call.scan.directories {
		if !directory.isListed && directory.metadata.mode.IsDir() {
			paths = append(paths, cmp.Or(directory.root, directory.path)+"/")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}
