package session

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// RemoveSession deletes a session and its notes, and returns its last state. Its branch, if any, is not deleted.
// Unless force is set, it fails if the session may contain the only copy of the user's changes.
func RemoveSession(r *gitops.Repo, id string, force bool) (State, error) {
	if err := r.LockWorkTree(); err != nil {
		return State{}, err
	}
	defer r.UnlockWorkTree()
	s, err := FindSession(r, id)
	if unreadableErr, ok := errors.AsType[*UnreadableError](err); ok && force {
		s = &Session{repo: r, State: State{ID: unreadableErr.ID}}
		s.ref, err = r.ResolveRevision(sessionRefs + unreadableErr.ID)
	}
	if err != nil {
		return State{}, err
	}
	if running, _ := readTurnJournal(r, s.WorkTree); running != nil && running.state.ID == s.ID && !force {
		return State{}, fmt.Errorf("session %s has a turn that is running or was interrupted: wait for it to end, then run git mc status in its work tree", s.ID)
	}
	if !force {
		paths, err := s.listOnlyCopyPaths()
		if err != nil {
			return State{}, err
		}
		if len(paths) > 0 {
			return State{}, fmt.Errorf("session %s contains the only copy of your work in %s: git mc status shows how to restore it; --force removes the session anyway", s.ID, s.formatRelativePaths(paths...))
		}
	}
	objects := r.NewObjectStore()
	updates := []gitops.RefUpdate{{Name: sessionRefs + s.ID, Old: s.ref}}
	if edits := s.buildNoteRemovals(); len(edits) > 0 {
		notes, err := editNotes(r, objects, edits)
		if err != nil {
			return State{}, err
		}
		updates = append(updates, notes)
	}
	if err := objects.Flush(); err != nil {
		return State{}, err
	}
	if err := r.UpdateRefs("miniclaude: remove session", updates...); err != nil {
		return State{}, err
	}
	// The reflog would keep the removed prompts reachable during git gc. The command fails if there are no notes.
	_, _ = r.RunGit("reflog", "expire", "--expire=all", notesRef)
	return s.State, s.removeBackups()
}

// buildNoteRemovals returns the tree edits that remove this session's notes.
func (s *Session) buildNoteRemovals() map[string]gitops.Entry {
	edits := map[string]gitops.Entry{}
	out, _ := s.repo.RunGit("ls-tree", "-r", "--name-only", notesRef) // there may be no notes
	for _, path := range strings.Fields(out) {
		if note := readNote(s.repo, gitops.ParseID(strings.ReplaceAll(path, "/", ""))); note != nil && note.Session == s.ID {
			edits[path] = gitops.Entry{}
		}
	}
	return edits
}

// listOnlyCopyPaths returns the paths for which the session stores a user version that is
// neither on disk nor in the history of the starting branch.
func (s *Session) listOnlyCopyPaths() (paths []string, err error) {
	isOnDisk := func(name Path, blob gitops.ID) bool {
		file, err := readFile(s.repo, string(name), io.Discard)
		return err == nil && file.Blob == blob
	}
	for _, preserved := range s.PreservedFiles {
		if !isOnDisk(preserved.Path, preserved.Blob) {
			paths = append(paths, string(preserved.Path))
		}
	}
	var steps []Step
	if s.LandedOn == "" {
		backupPaths, backupErr := s.listOnlyBackupPaths()
		if backupErr != nil {
			return nil, backupErr
		}
		paths = append(paths, backupPaths...)
		steps, err = s.loadStepsWithUserChanges()
	}
	for _, step := range steps {
		merged := s.repo.IsAncestor(step.Commit, getBranchTip(s.repo, s.Start.Branch))
		for _, f := range step.Files {
			for _, blob := range f.listUserBlobs() {
				if inHistory := merged && blob == f.Before.Blob && !f.OffBranch; !inHistory && !isOnDisk(f.Path, blob) {
					paths = append(paths, string(f.Path))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}
