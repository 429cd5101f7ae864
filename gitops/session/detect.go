package session

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// listChangedPaths lists the paths that may differ from their state before the call and could be committed.
// It records the changes to excluded paths in c.
func (c *comparison) listChangedPaths() ([]string, error) {
	excluded := map[string]bool{}
	for _, name := range c.call.ExcludedPaths {
		excluded[string(name)] = true
	}
	for _, file := range c.call.Backups {
		excluded[string(file.Path)] = true
	}
	isExcluded := func(name string) bool {
		return excluded[name] || slices.ContainsFunc(slices.Collect(iterateParentDirectories(name+"/x")), func(dir string) bool { return excluded[dir+"/"] })
	}
	candidates, created, err := c.findChangeCandidates(isExcluded)
	if err != nil {
		return nil, err
	}
	if err := c.addUnmodifiedFiles(candidates, isExcluded); err != nil {
		return nil, err
	}
	createdScan := scanTree(c.repo, created, nil, nil)
	spellings := slices.AppendSeq(listEntryPaths(createdScan.files), maps.Keys(candidates))
	for _, name := range c.call.NamedPaths {
		spellings = append(spellings, string(name))
	}
	if len(createdScan.files) > 0 && c.call.scan != nil {
		spellings = append(spellings, listEntryPaths(c.call.scan.files)...)
	}
	c.aliases = findAliasPaths(c.repo, spellings)
	c.compareExcludedFiles(createdScan)
	paths := slices.DeleteFunc(slices.Collect(maps.Keys(candidates)), func(name string) bool {
		_, known := c.before[name]
		return known || isExcluded(name) || !isInsideWorkTree(name) || strings.HasSuffix(name, "/")
	})
	for name, previous := range c.before {
		if previous.Unmodified && c.call.scan != nil && !candidates[name] {
			continue
		}
		current, err := readUnaliasedFile(c.repo, name, c.aliases)
		if err != nil || current != previous.File {
			paths = append(paths, name)
		}
	}
	// A file that the user replaced with a directory, or vice versa, would conflict with the call's paths in the tree.
	overlaps := newOverlapPredicate(paths)
	for name, previous := range c.before {
		if !previous.File.HasContent() && overlaps(name) {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// addUnmodifiedFiles adds to c.before the candidates that the journal omits because their content was their blob.
func (c *comparison) addUnmodifiedFiles(candidates map[string]bool, isExcluded func(string) bool) error {
	if !c.call.IsExact {
		return nil
	}
	perms := map[Path]fs.FileMode{}
	for _, file := range c.call.Perms {
		perms[file.Path] = file.File.Perm
	}
	for name := range candidates {
		if _, known := c.before[name]; known || isExcluded(name) || slices.Contains(c.call.LFSPaths, Path(name)) || !isInsideWorkTree(name) {
			continue
		}
		entry, err := c.FindFile(c.treeBefore, name)
		if err != nil {
			return err
		}
		file := newFileFromEntry(entry, entry.ID)
		if perm, isUnusual := perms[Path(name)]; isUnusual {
			file = File{Blob: entry.ID, Perm: perm}
		}
		if file.HasContent() {
			c.before[name] = capturedFile{Path: Path(name), File: file, Index: gitops.IndexEntry{Entry: entry}, Unmodified: true}
		}
	}
	return nil
}

// findChangeCandidates returns the paths that metadata or git status report as changed,
// and the new files and directories that are excluded from commits. Both are empty unless WholeTree is set.
func (c *comparison) findChangeCandidates(isExcluded func(string) bool) (candidates map[string]bool, created []scanEntry, err error) {
	candidates = map[string]bool{}
	if !c.call.WholeTree {
		return candidates, nil, nil
	}
	var newPaths []string
	needsFullStatus := true
	if scan := c.call.scan; scan != nil {
		needsFullStatus = c.treeBefore != c.treeAfter || statPath(c.repo.GetIndexPath()) != scan.index.metadata
		for i, current := range statPaths(c.repo, scan.index.paths) {
			if current.mayDifferFrom(scan.trackedMetadata[i], scan.time) && !current.mode.IsDir() {
				candidates[scan.index.paths[i]] = true
			} else if current.mode.IsDir() && scan.trackedMetadata[i].isFile() {
				needsFullStatus = true
			}
		}
		var isDirectoryReplaced bool
		newPaths, created, isDirectoryReplaced = c.findNewEntries(candidates)
		needsFullStatus = needsFullStatus || isDirectoryReplaced
	} else {
		for _, file := range c.call.Perms {
			candidates[string(file.Path)] = true
		}
	}
	var status gitops.Status
	if needsFullStatus {
		status, err = c.repo.ReadStatus(true)
	} else {
		status, err = readNewPathStatus(c.repo, newPaths)
	}
	for _, name := range slices.Concat(status.Changed, status.Untracked) {
		candidates[name] = true
	}
	for name, pathCoverage := range classifyStatus(status, func(string) bool { return false }) {
		isNewDirectory := isDirectory(c.repo.GetAbsolutePath(name))
		if _, known := c.before[name]; known && !isNewDirectory || isExcluded(name) || !isInsideWorkTree(name) {
			continue
		}
		created = append(created, scanEntry{path: path.Dir(name)}.newChild(path.Base(name), isNewDirectory, map[string]coverage{name: pathCoverage}))
	}
	return candidates, created, err
}

// findNewEntries lists each changed directory again. It returns the new paths that git must classify, the new entries
// of excluded directories, and whether a directory was replaced. It adds the paths of case-only renames to candidates.
func (c *comparison) findNewEntries(candidates map[string]bool) (newPaths []string, created []scanEntry, isDirectoryReplaced bool) {
	scan := c.call.scan
	for i, metadata := range statPaths(c.repo, listEntryPaths(scan.directories)) {
		previous := scan.directories[i]
		if !metadata.mayDifferFrom(previous.metadata, scan.time) {
			continue
		}
		current := previous
		if previous.isListed {
			current.listEntries(c.repo, maxScannedEntries[previous.coverage])
		}
		if previous.coverage == coverageCommitted && !current.isListed {
			isDirectoryReplaced = isDirectoryReplaced || metadata.exists
			continue
		}
		if !current.isListed {
			if metadata != previous.metadata && (!previous.isListed || metadata.mode.IsDir()) {
				c.addUncoveredChange(previous, metadata)
			}
			continue
		}
		addedNames := subtractNames(current.names, previous.names)
		// A name whose type changed from file to directory is new too.
		addedNames = slices.Compact(slices.Sorted(slices.Values(append(addedNames, subtractNames(current.subdirectories, previous.subdirectories)...))))
		for _, name := range addedNames {
			if child := current.newChild(name, slices.Contains(current.subdirectories, name), nil); !isInsideWorkTree(child.path) {
				continue
			} else if child.coverage == coverageCommitted {
				newPaths = append(newPaths, child.path)
			} else {
				created = append(created, child)
			}
		}
		if previous.coverage == coverageCommitted {
			c.addCaseOnlyRenames(candidates, previous.path, subtractNames(previous.names, current.names), addedNames)
		}
	}
	return newPaths, created, isDirectoryReplaced
}

// subtractNames returns the elements of names that are not in removed.
func subtractNames(names, removed []string) []string {
	isRemoved := make(map[string]bool, len(removed))
	for _, name := range removed {
		isRemoved[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isRemoved[name] })
}

// addCaseOnlyRenames adds both spellings of each file that a case-only rename in directory affects.
// Git status reports neither on a case-insensitive file system.
func (c *comparison) addCaseOnlyRenames(candidates map[string]bool, directory string, removedNames, addedNames []string) {
	addedByKey := map[string]string{}
	for _, name := range addedNames {
		addedByKey[gitops.FoldPath(name)] = name
	}
	for _, oldName := range removedNames {
		newName, isRenamed := addedByKey[gitops.FoldPath(oldName)]
		oldPath := path.Join(directory, oldName)
		if !isRenamed || !hasPath(c.repo, oldPath) {
			continue
		}
		for _, name := range slices.AppendSeq(slices.Clone(c.call.scan.index.paths), maps.Keys(c.before)) {
			if suffix, isInside := strings.CutPrefix(name+"/", oldPath+"/"); isInside {
				candidates[name], candidates[path.Join(directory, newName, suffix)] = true, true
			}
		}
	}
}
