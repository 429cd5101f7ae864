package session

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"miniclaude/gitops"
)

// A session's backup directory contains what undo needs for files that are excluded from commits: their content,
// by blob ID, and a manifest for each step. Not even their IDs enter a git object, since a hash can reveal a short password.

// maxSupersededBackupBytes limits the backups of versions that the agent itself wrote and then overwrote, per session.
const maxSupersededBackupBytes = 200 << 20

func (s *Session) getBackupPath(name string) string {
	return filepath.Join(s.repo.CommonDir, "miniclaude", "backups", filepath.Base("/"+s.ID), name)
}

// formatManifestName returns the file name of the manifest for a log entry. Names sort by entry.
func formatManifestName(entry int, suffix string) string {
	return fmt.Sprintf("%09d%s.json", entry, suffix)
}

func (s *Session) hasBackup(blob gitops.ID) bool {
	return statPath(s.getBackupPath(blob.String())).exists
}

// saveBackup stores content, whose ID must be blob, in the backup directory and syncs it.
func (s *Session) saveBackup(name Path, blob gitops.ID, content io.Reader) error {
	actual, err := copyContent(s.repo, content, s.getBackupPath(""))
	if err != nil {
		return err
	}
	if actual != blob {
		return corruptJournalError{fmt.Errorf("the backup of %s does not match its blob id", name)}
	}
	return syncFile(s.getBackupPath(blob.String()))
}

func syncFile(absolutePath string) error {
	file, err := os.OpenFile(absolutePath, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// saveManifest stores changes to excluded files under name.
func (s *Session) saveManifest(name string, changes []fileUpdate) error {
	if err := os.MkdirAll(s.getBackupPath(""), 0o700); err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(s.getBackupPath(name), encodeJSONLine(changes), 0o600), syncFile(s.getBackupPath(name)))
}

// loadManifest returns the changes to excluded files of step. A session that was fetched has none.
func (s *Session) loadManifest(step Step) ([]fileUpdate, error) {
	if len(step.BackedUp) == 0 {
		return nil, nil
	}
	return s.readManifest(formatManifestName(step.Entry, ""))
}

func (s *Session) readManifest(name string) (changes []fileUpdate, err error) {
	data, err := os.ReadFile(s.getBackupPath(name))
	if err == nil {
		err = json.Unmarshal(data, &changes)
	}
	return changes, err
}

// loadAllManifests returns the changes to excluded files of every step, undone or not, oldest first.
func (s *Session) loadAllManifests() (changes []fileUpdate) {
	entries, _ := os.ReadDir(s.getBackupPath("")) // it may not exist
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			manifest, _ := s.readManifest(entry.Name()) // a damaged manifest prunes nothing
			changes = append(changes, manifest...)
		}
	}
	return changes
}

// isAgentVersion reports whether a call of this session wrote blob to an excluded file.
func (s *Session) isAgentVersion(blob gitops.ID) bool {
	return !blob.IsZero() && slices.ContainsFunc(s.loadAllManifests(), func(change fileUpdate) bool { return change.New.Blob == blob })
}

// pruneSupersededBackups deletes the oldest backups of versions that the agent wrote and then
// overwrote, until maxBytes of them remain. It never deletes a version of the user's.
func (s *Session) pruneSupersededBackups(maxBytes int64) {
	lastWritten, isUserVersion := map[Path]gitops.ID{}, map[gitops.ID]bool{}
	var superseded []gitops.ID
	for _, change := range s.loadAllManifests() {
		if blob := change.Old.Blob; lastWritten[change.Path] == blob {
			superseded = append(superseded, blob)
		} else {
			isUserVersion[blob] = true
		}
		lastWritten[change.Path] = change.New.Blob
	}
	isCounted := map[gitops.ID]bool{}
	for _, blob := range slices.Backward(superseded) {
		if isUserVersion[blob] || isCounted[blob] {
			continue
		}
		isCounted[blob] = true
		if maxBytes -= statPath(s.getBackupPath(blob.String())).size; maxBytes < 0 {
			os.Remove(s.getBackupPath(blob.String()))
		}
	}
}

// removeBackups deletes the session's backups, and the pre-image cache unless a journaled call needs it.
func (s *Session) removeBackups() error {
	err := os.RemoveAll(s.getBackupPath(""))
	if !hasJournal(s.repo, callFile) {
		err = errors.Join(err, os.RemoveAll(s.repo.GetStatePath(preimageDirectory)))
	}
	return err
}

// planBackupChanges plans to reverse, or to reapply, the changes of step to excluded files. A file that has changed
// since is skipped with a notice: logs and databases change all the time, and must not block the rest of the step.
func (p *changePlan) planBackupChanges(step Step, isReversed bool) error {
	changes, err := p.session.loadManifest(step)
	if err != nil {
		p.notices = append(p.notices, fmt.Sprintf("not restored, because the backups of step %d are missing or damaged: %s", step.Depth, p.session.formatRelativePaths(step.listBackedUpPaths()...)))
		return nil //nolint:nilerr // the committed files can still be restored
	}
	for _, change := range changes {
		from, to := change.Old, change.New
		if isReversed {
			from, to = to, from
		}
		f, err := p.loadFileUpdate(change.Path)
		if err != nil {
			return err
		}
		// An undo that could not restore a pruned version has left a later version of the agent's in its place.
		isSubstitute := isReversed && from.HasContent() && f.New.Blob != from.Blob && !p.session.hasBackup(from.Blob) && p.session.isAgentVersion(f.New.Blob)
		if f.New.Blob == from.Blob && f.New.Link == from.Link || isSubstitute {
			if perm, _ := gitops.MergeValue(from.Perm, f.New.Perm, to.Perm); from.HasContent() && to.HasContent() && !to.Link {
				to.Perm = perm
			}
			f.New, p.backupPaths[f.Path] = to, true
			delete(p.skippedBackups, f.Path)
		} else if f.New.Blob != to.Blob {
			p.skippedBackups[f.Path] = to.Blob
		}
	}
	return nil
}

// hasContent reports whether blob is in the backup directory or the object database.
func (p *changePlan) hasContent(blob gitops.ID) bool {
	_, err := p.repo.GetObjectSize(blob.String())
	return p.session.hasBackup(blob) || err == nil
}

// finalizeBackupChanges drops the planned changes whose backup was pruned, and adds a notice for each file that is skipped.
func (p *changePlan) finalizeBackupChanges() {
	for name := range p.backupPaths {
		if f := p.files[name]; f.New.HasContent() && f.New.Blob != f.Old.Blob && !p.merged[name] && !p.hasContent(f.New.Blob) {
			f.New = f.Old
			p.notices = append(p.notices, p.session.formatRelativePaths(string(name))+" was not restored: that intermediate version was pruned; undoing the earlier steps restores yours")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.skippedBackups)) {
		p.reportUnrestoredBackup(name, p.skippedBackups[name], "has changed since the step and was left as it is")
	}
}

// reportUnrestoredBackup adds a notice with reason, and with the location of blob if it is backed up.
func (t *transaction) reportUnrestoredBackup(name Path, blob gitops.ID, reason string) {
	notice := t.session.formatRelativePaths(string(name)) + " " + reason
	if t.session.hasBackup(blob) {
		notice += "; the other version is " + t.session.getBackupPath(blob.String())
	}
	t.notices = append(t.notices, notice)
}

// saveReplacedFiles backs up the excluded files that the plan overwrites or removes, for redo or a later undo.
func (p *changePlan) saveReplacedFiles() error {
	for name := range p.backupPaths {
		f := p.files[name]
		if !f.Old.HasContent() || f.Old.Blob == f.New.Blob || p.session.hasBackup(f.Old.Blob) {
			continue
		}
		copied, err := copyWorkTreeFile(p.repo, string(name), p.session.getBackupPath(""))
		if err != nil {
			return err
		}
		if copied != f.Old {
			return fmt.Errorf("%s is being written to: try again", name)
		}
		if err := syncFile(p.session.getBackupPath(copied.Blob.String())); err != nil {
			return err
		}
	}
	return nil
}

// copyStoredContent writes blob to destination, from the session's backups or else from the object database.
func (t *transaction) copyStoredContent(destination io.Writer, blob gitops.ID) error {
	backup, err := os.Open(t.session.getBackupPath(blob.String()))
	if err != nil {
		return t.CopyBlob(destination, blob)
	}
	defer backup.Close()
	_, err = io.Copy(destination, backup)
	return err
}

func (s Step) listBackedUpPaths() (paths []string) {
	for _, name := range s.BackedUp {
		paths = append(paths, string(name))
	}
	return paths
}

// listOnlyBackupPaths returns the excluded files whose user version a remaining step overwrote or deleted.
func (s *Session) listOnlyBackupPaths() (paths []string, err error) {
	steps, err := s.LoadSteps(nil)
	isSeen := map[Path]bool{}
	for _, step := range slices.Backward(steps) {
		changes, _ := s.loadManifest(step) // without a manifest there is nothing to lose
		for _, change := range changes {
			if !isSeen[change.Path] && s.hasBackup(change.Old.Blob) {
				if current, _ := readFile(s.repo, string(change.Path), io.Discard); current.Blob != change.Old.Blob {
					paths = append(paths, string(change.Path))
				}
			}
			isSeen[change.Path] = true
		}
	}
	return paths, err
}
