package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// repositoryUpdate describes a transaction's effects other than storing objects. Each part records its
// expected old value, so applying it twice, or much later, loses no data.
type repositoryUpdate struct {
	Session          string             `json:"session"`
	Reason           string             `json:"reason"`
	Refs             []gitops.RefUpdate `json:"refs"`
	From             gitops.Head        `json:"from"`
	To               gitops.Head        `json:"to"`
	Files            []fileUpdate       `json:"files,omitempty"`
	PruneDirectories []Path             `json:"prune,omitempty"` // directories to remove if empty
	Index            []indexUpdate      `json:"index,omitempty"`
	DeleteBranch     gitops.RefUpdate   `json:"drop,omitzero"`      // the working branch, deleted once HEAD has left it
	EndStep          bool               `json:"end_step,omitempty"` // the transaction stores the journaled call
}

type fileUpdate struct {
	Path Path `json:"path"`
	Old  File `json:"old,omitzero"`
	New  File `json:"new,omitzero"`
}

type indexUpdate struct {
	Path Path              `json:"path"`
	Old  gitops.IndexEntry `json:"old,omitzero"`
	New  gitops.IndexEntry `json:"new,omitzero"`
}

func (m repositoryUpdate) needsJournal() bool { return m.From != m.To || len(m.Files) > 0 || m.EndStep }

// hasStarted reports whether any ref was updated. Git may update only some if it is killed or cannot write a reflog.
func (m repositoryUpdate) hasStarted(r *gitops.Repo) bool {
	return slices.ContainsFunc(m.Refs, func(u gitops.RefUpdate) bool { return u.Old != u.New && isRefAt(r, u.Name, u.New) })
}

// completeRefUpdates applies the remaining ref updates of a partially applied update.
func (m repositoryUpdate) completeRefUpdates(r *gitops.Repo) error {
	for _, u := range m.Refs {
		if u.Old == u.New || !isRefAt(r, u.Name, u.Old) {
			continue
		}
		if _, err := r.GetObjectSize(u.New.String()); !u.New.IsZero() && errors.Is(err, gitops.ErrObjectNotFound) {
			return corruptJournalError{err} // git gc has pruned the object
		}
		if err := r.UpdateRefs("miniclaude: "+m.Reason, u); err != nil {
			return m.wrapIncompleteError(err)
		}
	}
	return nil
}

func (m repositoryUpdate) wrapIncompleteError(cause error) error {
	return fmt.Errorf("the %s is stored but not finished: %w; nothing is lost, and the next git mc command finishes it", m.Reason, cause)
}

// applyToWorkTree updates HEAD, the files and the index after the refs. If isRecovery is true, the user may have
// made changes since the crash: those are retained, and the versions not written are preserved.
func (m repositoryUpdate) applyToWorkTree(s *Session, isRecovery bool) (notices []string, err error) {
	r := s.repo
	defer func() {
		if err != nil {
			err = m.wrapIncompleteError(err)
		}
	}()
	if m.EndStep {
		if err := removeJournal(r, callFile); err != nil {
			return nil, err
		}
	}
	headUpdated, err := m.updateHead(r, isRecovery)
	if err != nil {
		return nil, err
	}
	followUp := s.beginTransaction()
	if err := m.updateFiles(followUp, headUpdated); err != nil {
		return nil, err
	}
	if err := m.updateIndex(followUp, headUpdated, isRecovery); err != nil {
		return nil, err
	}
	if headUpdated && m.DeleteBranch.Name != "" && isRefAt(r, m.DeleteBranch.Name, m.DeleteBranch.Old) {
		if err := r.UpdateRefs("miniclaude: "+m.Reason, m.DeleteBranch); err != nil {
			return nil, err
		}
	}
	if len(followUp.notices) > 0 {
		if err := followUp.commitEntry("files"); err != nil {
			return nil, err
		}
	}
	return followUp.notices, removeJournal(r, updateFile)
}

// updateHead returns false if the user has moved HEAD elsewhere in the meantime.
func (m repositoryUpdate) updateHead(r *gitops.Repo, isRecovery bool) (headUpdated bool, err error) {
	head := m.From
	if isRecovery {
		if head, err = r.ReadHead(); err != nil {
			return false, err
		}
	}
	if head == m.To || head.Branch == m.To.Branch && head.Branch != "" {
		return true, nil
	}
	if head != m.From && head != (gitops.Head{Branch: m.From.Branch, Commit: m.To.Commit}) {
		return false, nil
	}
	if isRecovery && m.To.Branch != "" && !r.IsAncestor(m.To.Commit, getBranchTip(r, m.To.Branch)) {
		return false, nil
	}
	return true, r.SetHead(m.To, "miniclaude: "+m.Reason)
}

func (m repositoryUpdate) updateFiles(followUp *transaction, headUpdated bool) error {
	r := followUp.session.repo
	apply := func(f fileUpdate) error {
		name := string(f.Path)
		current, err := readFile(r, name, io.Discard)
		switch {
		case err != nil || current == f.New:
			return err
		case !headUpdated || current != f.Old || f.New.HasContent() && findBlockingPath(r, name, func(string) bool { return false }) != "":
			if reason := "changed during the " + m.Reason + " and was not restored"; followUp.session.hasBackup(f.New.Blob) {
				followUp.reportUnrestoredBackup(f.Path, f.New.Blob, reason)
			} else {
				followUp.preserveFile(f.Path, f.New.Blob, reason)
			}
			return nil
		case f.New.HasContent():
			return writeFile(followUp, name, f.New)
		}
		return os.Remove(r.GetAbsolutePath(name))
	}
	// Removals come first: a directory may be replacing a file, or vice versa.
	var failures []error
	for _, writing := range []bool{false, true} {
		for _, f := range m.Files {
			if f.New.HasContent() == writing {
				failures = append(failures, apply(f))
			}
		}
	}
	if headUpdated {
		failures = append(failures, m.restoreDirectorySpellings(r))
	}
	for _, dir := range slices.Backward(slices.Sorted(slices.Values(m.PruneDirectories))) {
		inUse := strings.HasPrefix(r.Prefix, string(dir)+"/") // it contains the user's current directory
		if name := string(dir); headUpdated && !inUse && findBlockingParent(r, name) == "" && isDirectory(r.GetAbsolutePath(name)) {
			os.Remove(r.GetAbsolutePath(name))
		}
	}
	return cmp.Or(failures...)
}

func (m repositoryUpdate) updateIndex(followUp *transaction, headUpdated, isRecovery bool) (err error) {
	r := followUp.session.repo
	var current map[string]gitops.IndexEntry
	if isRecovery {
		if current, err = r.ReadIndex(nil); err != nil {
			return err
		}
	}
	entries := map[string]gitops.IndexEntry{}
	for _, e := range m.Index {
		// An entry may be partially updated, with its flags or intent-to-add bit not yet set.
		currentEntry := current[string(e.Path)].Entry
		if headUpdated && (!isRecovery || currentEntry == e.Old.Entry || currentEntry == e.New.Entry || !currentEntry.IsPresent() && e.New.IntentToAdd) {
			entries[string(e.Path)] = e.New
		} else if !m.EndStep && e.New.IsFile() && !e.New.IntentToAdd && currentEntry != e.New.Entry {
			followUp.preserveFile(e.Path, e.New.ID, "was staged again during the "+m.Reason+", so its staged version was not restored")
		}
	}
	return r.UpdateIndex(entries)
}
