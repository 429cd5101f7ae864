package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// ListSessions returns the sessions of all work trees, newest first, and an error for each unreadable one.
func ListSessions(r *gitops.Repo) (sessions []*Session, unreadable []*UnreadableError, err error) {
	if !r.IsRepository() {
		return nil, nil, nil
	}
	running, _ := readTurnJournal(r, getWorkTreeID(r)) // read before the refs, so a turn that ends concurrently is not missed
	out, err := r.RunGit("for-each-ref", "--format=%(objectname) %(refname)", sessionRefs)
	if err != nil {
		return nil, nil, err
	}
	for line := range strings.Lines(out) {
		hex, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		id := strings.TrimPrefix(name, sessionRefs)
		s, err := loadSession(r, id, gitops.ParseID(hex))
		var unreadableErr *UnreadableError
		if errors.As(err, &unreadableErr) {
			unreadable = append(unreadable, unreadableErr)
		} else {
			sessions = append(sessions, s)
		}
		if running != nil && running.state.ID == id {
			if s != nil {
				s.applyTurnState(running.state)
			}
			running = nil
		}
	}
	if running != nil {
		sessions = append(sessions, &Session{repo: r, State: running.state})
	}
	slices.SortFunc(sessions, func(a, b *Session) int { return b.Updated.Compare(a.Updated) })
	return sessions, unreadable, nil
}

// FindSession returns the session with the given id, id prefix or working branch. The error may be *UnreadableError.
func FindSession(r *gitops.Repo, id string) (*Session, error) {
	sessions, unreadable, err := ListSessions(r)
	if err != nil {
		return nil, err
	}
	sessions = slices.DeleteFunc(sessions, func(s *Session) bool { return !strings.HasPrefix(s.ID, id) && s.Branch != id })
	unreadable = slices.DeleteFunc(unreadable, func(u *UnreadableError) bool { return !strings.HasPrefix(u.ID, id) })
	switch matches := len(sessions) + len(unreadable); {
	case matches == 0 || id == "":
		return nil, fmt.Errorf("there is no session %q: git mc sessions lists them", id)
	case matches > 1:
		return nil, fmt.Errorf("%q matches %d sessions: pass a longer id prefix", id, matches)
	case len(unreadable) == 1:
		return nil, unreadable[0]
	}
	return sessions[0], nil
}

// FindLatest returns this work tree's latest session, or nil.
func FindLatest(r *gitops.Repo) (*Session, error) {
	sessions, _, err := ListSessions(r)
	return findFirst(sessions, (*Session).isInCurrentWorkTree), err
}

// FindCurrent returns the session whose working branch is checked out, or nil.
func FindCurrent(r *gitops.Repo) (*Session, error) {
	sessions, _, err := ListSessions(r)
	if len(sessions) == 0 {
		return nil, err
	}
	head, err := r.ReadHead()
	return findBranchOwner(sessions, head), err
}

// FindActive returns the session that undo, redo and land operate on: the current one,
// otherwise this work tree's latest session with a step, otherwise nil.
func FindActive(r *gitops.Repo) (*Session, error) {
	sessions, unreadable, err := ListSessions(r)
	if err != nil || !r.IsRepository() {
		return nil, err
	}
	head, err := r.ReadHead()
	if err != nil {
		return nil, err
	}
	active := SelectActive(sessions, head)
	if active != nil && active.isBranchCheckedOut(head) {
		return active, nil
	}
	if commit, err := r.NewObjectStore().ReadCommit(head.Commit); err == nil {
		id, _ := parseTrailer(commit.Message)
		if unreadableErr := findFirst(unreadable, func(u *UnreadableError) bool { return u.ID == id }); unreadableErr != nil {
			return nil, unreadableErr
		}
	}
	return active, nil
}

// FindActiveForUpdate is FindActive for a caller that will change the session. The step of a killed process is
// only in the journal, so it acquires the lock and runs crash recovery first, or fails with the cause.
func FindActiveForUpdate(r *gitops.Repo) (*Session, error) {
	if !r.IsRepository() {
		return nil, nil
	}
	if err := r.LockWorkTree(); err != nil {
		return nil, err
	}
	defer r.UnlockWorkTree()
	notices, err := recoverLocked(r)
	if err != nil {
		return nil, err
	}
	active, err := FindActive(r)
	if active != nil {
		active.Notices = notices
	}
	return active, err
}

// SelectActive is FindActive for sessions already returned by ListSessions.
func SelectActive(sessions []*Session, head gitops.Head) *Session {
	return cmp.Or(findBranchOwner(sessions, head), findFirst(sessions, func(s *Session) bool { return s.isInCurrentWorkTree() && len(s.Anchors) > 0 }))
}

func (s *Session) isInCurrentWorkTree() bool { return s.WorkTree == getWorkTreeID(s.repo) }

func findFirst[T any](items []*T, match func(*T) bool) *T {
	if index := slices.IndexFunc(items, match); index >= 0 {
		return items[index]
	}
	return nil
}
