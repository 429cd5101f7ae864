package session

import (
	"io"
	"io/fs"
	"maps"
	"slices"

	"miniclaude/gitops"
)

// comparison determines which paths a call changed and which of them may be stored.
type comparison struct {
	*transaction
	call                  *pendingCall
	repo                  *gitops.Repo
	before                map[string]capturedFile
	treeBefore, treeAfter gitops.ID // HEAD's trees: the user may have committed during the call
	deletedExcluded       []string  // deleted paths that are excluded from commits and have no backup
	excludedChanges       []excludedChange
	backedUpPaths         []Path          // the paths of excludedChanges, once they are stored
	uncoveredPaths        []string        // changed paths that undo cannot restore
	aliases               map[string]bool // see findAliasPaths
	deferredPaths         []string        // see deferLargeFiles
	committedText         []string        // HEAD's versions of the changed files, loaded only if a secret is found
}

// preserveUserVersions preserves the uncommitted pre-call versions of paths when no step can be created.
func (c *comparison) preserveUserVersions(paths []string, reason string) error {
	for _, name := range paths {
		previous := c.before[name]
		committed, err := c.FindFile(c.treeAfter, name)
		if err != nil {
			return err
		}
		if previous.BackupRange == nil || previous.Unmodified || previous.File.Blob == committed.ID {
			continue
		}
		if err := c.storeBackup(previous); err != nil {
			return err
		}
		c.preserveFile(previous.Path, previous.File.Blob, reason)
	}
	return nil
}

// buildFileChanges builds a FileChange for each changed path and stores its content before and after the call.
func (c *comparison) buildFileChanges(paths []string) ([]FileChange, error) {
	var files []FileChange
	checkout, toClean, uncommitted := map[string]gitops.Entry{}, map[string]gitops.Entry{}, map[string][]string{}
	for _, name := range paths {
		f, fromHead, err := c.getStateBeforeCall(name)
		if err != nil {
			return nil, err
		}
		reason, err := c.getExclusionReason(f, fromHead, paths)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			uncommitted[reason] = append(uncommitted[reason], name)
			c.addUncommittedChange(f, fromHead)
			continue
		}
		if fromHead {
			checkout[name] = f.Base
		} else if err := c.storeUserVersion(&f); err != nil {
			return nil, err
		}
		if !c.aliases[name] {
			if f.After, err = readFile(c.repo, name, io.Discard); err != nil {
				return nil, err
			}
		}
		if f.After.HasContent() {
			toClean[name] = f.From
		}
		files = append(files, f)
	}
	for _, reason := range slices.Sorted(maps.Keys(uncommitted)) {
		c.notices = append(c.notices, "left uncommitted, because "+reason+": "+c.session.formatRelativePaths(uncommitted[reason]...))
	}
	return c.applyFilters(files, checkout, toClean)
}

// getStateBeforeCall returns the pre-call state of name. If fromHead is true, the content still has to be checked out.
func (c *comparison) getStateBeforeCall(name string) (f FileChange, fromHead bool, err error) {
	f.Path = Path(name)
	if f.Base, err = c.FindFile(c.treeAfter, name); err != nil {
		return f, false, err
	}
	f.From = f.Base
	previous, known := c.before[name]
	if committedBefore, err := c.FindFile(c.treeBefore, name); err != nil {
		return f, false, err
	} else if committedBefore != f.Base {
		known, err = false, c.preserveUserVersions([]string{name}, "was committed during the call, with content that differs from its previous version")
		if err != nil {
			return f, false, err
		}
	}
	if known {
		f.Before, f.IndexBefore = previous.File, previous.Index
	} else {
		f.Before, f.IndexBefore = newFileFromEntry(f.Base, f.Base.ID), gitops.IndexEntry{Entry: f.Base}
	}
	return f, !known, nil
}

func (c *comparison) storeUserVersion(f *FileChange) (err error) {
	previous := c.before[string(f.Path)]
	if err := c.storeBackup(previous); err != nil {
		return err
	}
	excludedBySparseCheckout := previous.Index.SkipWorktree && !previous.File.HasContent()
	if !previous.Unmodified && !excludedBySparseCheckout {
		f.From, err = c.cleanVersion(string(f.Path), previous.File.toTreeEntry(), f.Base)
	}
	return err
}

// applyFilters runs git's smudge and clean filters to complete files, and drops unchanged paths.
func (c *comparison) applyFilters(files []FileChange, checkout, toClean map[string]gitops.Entry) ([]FileChange, error) {
	blobs, err := c.ApplySmudgeFilters(checkout, c.storeContent)
	if err != nil {
		return nil, err
	}
	cleaned, err := c.repo.ApplyCleanFilters(toClean)
	if err != nil {
		return nil, err
	}
	perms := map[Path]fs.FileMode{}
	for _, file := range c.call.Perms {
		perms[file.Path] = file.File.Perm
	}
	var changed []FileChange
	for _, f := range files {
		name := string(f.Path)
		if f.To = cleaned[name]; f.After.HasContent() && !f.To.IsPresent() && !f.Before.HasContent() {
			c.notices = append(c.notices, "left uncommitted, because git rejects the path: "+name)
			c.uncoveredPaths = append(c.uncoveredPaths, name)
			continue
		}
		if f.After.HasContent() && f.After.Blob != f.To.ID { // otherwise git has just stored it
			if f.After, err = c.storeFile(name); err != nil {
				return nil, err
			}
		}
		if blob, fromHead := blobs[name]; fromHead {
			f.Before = newFileFromEntry(f.Base, blob)
			if perm, unusual := perms[f.Path]; unusual {
				f.Before.Perm = perm
			}
			if f.To == f.Base && (f.Before.Perm == f.After.Perm || c.treeBefore != c.treeAfter) {
				continue
			}
		}
		if f.Before != f.After || f.To != f.Base || f.IndexBefore.Entry != f.To {
			changed = append(changed, f)
		}
	}
	return changed, nil
}
