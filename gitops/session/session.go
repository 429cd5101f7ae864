// Package session stores the agent's work in the repository: each change as a commit and
// each session in a ref. It implements undo, redo, land and why on top of them.
//
// Every mutating operation acquires the lock, plans against the current state (plan.go),
// and commits a transaction (transaction.go), whose journal lets the next process
// complete it after a crash (journal.go).
package session

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// Session is a conversation and the steps that it made.
type Session struct {
	State
	// Notices describes crash recovery performed while acquiring the lock. The caller displays and clears it.
	Notices []string

	repo           *gitops.Repo
	ref            gitops.ID     // the ref as it was read; zero until the first save
	inMemoryEvents []event.Event // the whole log, in a non-repository directory
	lastScan       *workTreeScan // of the previous turn's last command, or nil
	ownsJournal    bool          // the turn journal belongs to this session, which holds the lock
}

// UnreadableError reports a session that is corrupt or has a newer format. Other sessions are unaffected.
type UnreadableError struct {
	ID     string
	Reason string
}

func (u *UnreadableError) Error() string { return "session " + u.ID + " " + u.Reason }

func newCorruptSessionError(id string, cause error) error {
	return &UnreadableError{id, fmt.Sprintf("is damaged (%v): remove it with git mc sessions rm --force %s", cause, id)}
}

// New creates a session. It is stored from its first turn on, and never in a non-repository directory.
func New(r *gitops.Repo) *Session {
	return &Session{repo: r, State: State{Format: formatVersion, ID: generateRandomID(), WorkTree: getWorkTreeID(r), Created: time.Now()}}
}

func generateRandomID() string {
	var id [4]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

func getWorkTreeID(r *gitops.Repo) string {
	name, _ := filepath.Rel(r.CommonDir, r.GitDir) // both are absolute
	return filepath.ToSlash(name)
}

// loadSession reads session id from ref, the value of its session ref.
func loadSession(r *gitops.Repo, id string, ref gitops.ID) (*Session, error) {
	data, err := r.ReadBlob(ref.String() + ":" + stateName)
	if err != nil {
		return nil, newCorruptSessionError(id, err)
	}
	var version struct{ Format int }
	if json.Unmarshal(data, &version) == nil && version.Format > formatVersion {
		return nil, &UnreadableError{id, fmt.Sprintf("is stored in format %d, and this git mc reads up to %d: upgrade git mc", version.Format, formatVersion)}
	}
	s := &Session{repo: r, ref: ref}
	if err := json.Unmarshal(data, &s.State); err != nil {
		return nil, newCorruptSessionError(id, err)
	}
	if s.Format < 1 || s.ID != id {
		return nil, newCorruptSessionError(id, errors.New("session.json has an invalid format version or a different id"))
	}
	return s, nil
}

// reloadState reloads the state if another process has updated the session ref.
func (s *Session) reloadState() error {
	ref, err := s.repo.ResolveRevision(sessionRefs + s.ID)
	if err != nil || ref == s.ref {
		return err
	}
	if ref.IsZero() {
		return fmt.Errorf("session %s was removed: start a new one", s.ID)
	}
	stored, err := loadSession(s.repo, s.ID, ref)
	if err == nil {
		s.State, s.ref = stored.State, ref
	}
	return err
}

// acquireLock acquires the work tree lock, runs crash recovery and reloads the session.
func (s *Session) acquireLock() (head gitops.Head, err error) {
	if !s.repo.IsRepository() {
		return head, errors.New("this directory is not a git repository, so nothing was recorded: run git init first")
	}
	if err := s.repo.LockWorkTree(); err != nil {
		return head, err
	}
	notices, err := recoverLocked(s.repo)
	s.Notices = append(s.Notices, notices...)
	if err == nil {
		err = s.reloadState()
	}
	if err == nil {
		head, err = s.readHead()
	}
	if err != nil {
		s.repo.UnlockWorkTree()
	}
	return head, err
}

// readHead reads HEAD, and follows the working branch if it was renamed.
func (s *Session) readHead() (gitops.Head, error) {
	head, err := s.repo.ReadHead()
	if err == nil {
		findBranchOwner([]*Session{s}, head)
	}
	return head, err
}

// checkRepositoryIdle returns an error while a git operation is in progress or the index is locked.
func checkRepositoryIdle(r *gitops.Repo) error {
	if operation := r.GetOperationInProgress(); operation != "" {
		return fmt.Errorf("a %s is in progress, so nothing may be changed: finish or abort it first", operation)
	}
	return r.WaitForIndexUnlock()
}

// loadStep reads the step of a log entry.
func (s *Session) loadStep(entry int) (step Step, err error) {
	data, err := s.repo.ReadBlob(s.ref.String() + ":" + getEntryPath(entry) + stepName)
	if err == nil {
		err = json.Unmarshal(data, &step)
	}
	if err == nil && (step.Entry != entry || max(step.Previous, step.PreviousUserChangeEntry) >= entry) {
		err = fmt.Errorf("step %d is out of order", entry)
	}
	if err != nil {
		return step, newCorruptSessionError(s.ID, err)
	}
	s.revealPrivateIDs(&step)
	return step, nil
}

// LoadSteps returns the steps that are not undone, newest first, while shouldInclude returns true. Nil selects all.
func (s *Session) LoadSteps(shouldInclude func(taken []Step, next Step) bool) (steps []Step, err error) {
	for entry := s.Top; entry != 0; {
		step, err := s.loadStep(entry)
		if err != nil {
			return nil, err
		}
		if shouldInclude != nil && !shouldInclude(steps, step) {
			break
		}
		steps, entry = append(steps, step), step.Previous
	}
	return steps, nil
}

// ListPaths returns the paths that the step changed, committed or not.
func (s Step) ListPaths() (paths []string) {
	for _, file := range s.Files {
		paths = append(paths, string(file.Path))
	}
	return append(paths, s.listBackedUpPaths()...)
}

func collectStepPaths(steps []Step) (paths []string) {
	for _, step := range steps {
		paths = append(paths, step.ListPaths()...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
