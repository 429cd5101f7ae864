package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// transaction is one new session log entry and the updates that must accompany it.
type transaction struct {
	*gitops.ObjectStore
	session *Session
	next    State
	update  repositoryUpdate
	step    *Step
	events  []event.Event
	notes   map[gitops.ID]Note
	blobs   map[gitops.ID]bool // blobs that the entry keeps reachable
	notices []string
	filters filterLookup

	removedLogFiles []string // paths to delete from the session's tree
	newBranchTask   string   // the task to name a new working branch after; it starts at update.To.Commit
}

func (s *Session) beginTransaction() *transaction {
	return &transaction{ObjectStore: s.newObjectStore(), session: s, next: s.State, filters: filterLookup{isFiltered: map[string]bool{}},
		notes: map[gitops.ID]Note{}, blobs: map[gitops.ID]bool{}}
}

// retainBlob keeps blob reachable for the lifetime of the session.
func (t *transaction) retainBlob(blob gitops.ID) {
	if !blob.IsZero() {
		t.blobs[blob] = true
	}
}

// preserveFile retains a user version that will not be restored automatically, and adds a notice with reason.
func (t *transaction) preserveFile(name Path, blob gitops.ID, reason string) {
	if blob.IsZero() || slices.Contains(t.next.PreservedFiles, PreservedFile{name, blob}) {
		return
	}
	t.retainContent(blob)
	t.Durable = true
	t.next.PreservedFiles = append(slices.Clone(t.next.PreservedFiles), PreservedFile{name, blob})
	t.notices = append(t.notices, fmt.Sprintf("%s %s; that version is kept: %s", name, reason, t.session.FormatBlobLocation(blob)))
}

// moveBranch plans to move the checked-out branch, or to create a working branch if the session has none.
func (t *transaction) moveBranch(head gitops.Head, to gitops.ID, task string) {
	t.update.From, t.update.To, t.next.Tip = head, gitops.Head{Branch: head.Branch, Commit: to}, to
	if t.next.Branch == "" {
		t.newBranchTask, t.next.Start = task+" ", head
		return
	}
	t.update.Refs = []gitops.RefUpdate{{Name: gitops.BranchRefPrefix + head.Branch, Old: head.Commit, New: to}}
}

// addAnchor keeps commit and its history reachable, replacing the last anchor if that is an ancestor of parent.
func (t *transaction) addAnchor(commit, parent gitops.ID) {
	last := len(t.next.Anchors) - 1
	t.next.Anchors = slices.Clone(t.next.Anchors)
	if last >= 0 && t.session.repo.IsAncestor(t.next.Anchors[last], parent) {
		t.next.Anchors = t.next.Anchors[:last]
	}
	t.next.Anchors = append(t.next.Anchors, commit)
}

// commitEntry stores the entry and applies the update. The ref update is the commit point:
// a crash before it changes nothing, and a crash after it is rolled forward from the journal.
func (t *transaction) commitEntry(reason string) error {
	s, r := t.session, t.session.repo
	lines, journalOffset, err := s.readUnstoredEvents()
	if err != nil {
		return err
	}
	t.next.Entries++
	t.next.JournalOffset.Bytes, t.next.Updated, t.next.WorkTree = journalOffset, time.Now(), getWorkTreeID(r)
	t.update.Session, t.update.Reason = s.ID, reason
	for _, entry := range t.events {
		lines = append(lines, encodeJSONLine(sanitizeEvent(entry))...)
	}
	branches := t.update.Refs
	// Work trees share the notes ref and the branch namespace, so a failure may be a lost race.
	for attempt := 0; ; attempt++ {
		shared, err := t.buildSharedRefUpdates()
		if err != nil {
			return err
		}
		ref, err := t.writeEntry(lines)
		if err != nil {
			return err
		}
		t.update.Refs = slices.Concat([]gitops.RefUpdate{{Name: sessionRefs + s.ID, Old: s.ref, New: ref}}, branches, shared)
		if err = t.updateRefs(); err == nil {
			s.State, s.ref = t.next, ref
			break
		}
		if t.update.hasStarted(r) {
			return t.update.wrapIncompleteError(err)
		}
		if attempt == 50 || !slices.ContainsFunc(shared, func(u gitops.RefUpdate) bool { return !isRefAt(r, u.Name, u.Old) }) {
			return fmt.Errorf("cannot store the %s: %w", reason, err)
		}
	}
	for _, name := range t.removedLogFiles {
		os.Remove(filepath.Join(t.PrivateDirectory, filepath.Base(name))) // a released version may be a private blob
	}
	if !t.update.needsJournal() {
		return nil
	}
	notices, err := t.update.applyToWorkTree(s, false)
	t.notices = append(t.notices, notices...)
	return err
}

func (t *transaction) updateRefs() error {
	r := t.session.repo
	if err := t.Flush(); err != nil {
		return err
	}
	if t.update.needsJournal() {
		if err := writeJournal(r, updateFile, t.update, t.Durable); err != nil {
			return err
		}
	}
	err := r.UpdateRefs("miniclaude: "+t.update.Reason, t.update.Refs...)
	if err != nil && t.update.needsJournal() && !t.update.hasStarted(r) {
		err = errors.Join(err, removeJournal(r, updateFile))
	}
	return err
}

func isRefAt(r *gitops.Repo, ref string, expected gitops.ID) bool {
	actual, err := r.ResolveRevision(ref)
	return err == nil && actual == expected
}

func (t *transaction) buildSharedRefUpdates() (updates []gitops.RefUpdate, err error) {
	if t.newBranchTask != "" {
		if t.next.Branch, err = chooseBranchName(t.session.repo, t.newBranchTask); err != nil {
			return nil, err
		}
		t.update.To.Branch = t.next.Branch
		updates = append(updates, gitops.RefUpdate{Name: gitops.BranchRefPrefix + t.next.Branch, New: t.update.To.Commit})
	}
	if len(t.notes) == 0 {
		return updates, nil
	}
	notes, err := addNotes(t.session.repo, t.ObjectStore, t.notes)
	return append(updates, notes), err
}

// writeEntry returns the new value of the session ref: a tree, which git log --all omits,
// until there is a step to keep reachable, and a commit after that.
func (t *transaction) writeEntry(events []byte) (gitops.ID, error) {
	directory := getEntryPath(t.next.Entries)
	edits := map[string]gitops.Entry{
		stateName:              gitops.NewBlobEntry(t.AddBlob(encodeJSONLine(t.next))),
		directory + eventsName: gitops.NewBlobEntry(t.AddBlob(events)),
	}
	if t.step != nil {
		step, err := t.concealPrivateIDs(*t.step)
		if err != nil {
			return gitops.ID{}, err
		}
		edits[directory+stepName] = gitops.NewBlobEntry(t.AddBlob(encodeJSONLine(step)))
	}
	for _, path := range t.removedLogFiles {
		edits[path] = gitops.Entry{}
	}
	for blob := range t.blobs {
		edits[directory+blob.String()] = gitops.NewBlobEntry(blob)
	}
	tree, err := t.ResolveTree(t.session.ref)
	if err != nil {
		return tree, err
	}
	if tree, err = t.EditTree(tree, edits); err != nil || len(t.next.Anchors) == 0 {
		return tree, err
	}
	return t.CreateCommit(tree, "miniclaude: session "+t.next.ID, t.next.Anchors...)
}
