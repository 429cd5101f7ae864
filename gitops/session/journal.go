package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// Journal files in the git directory. Their names include the format version.
const (
	turnFile   = "turn-1.jsonl" // the running turn's events
	callFile   = "call-1.json"  // the work tree before the running call
	backupFile = "held-1"       // file content that callFile refers to, safe from git gc
	updateFile = "move-1.json"  // the transaction in progress
)

var journalFiles = []string{updateFile, callFile, turnFile, backupFile}

type corruptJournalError struct{ error }

// writeJournal writes value to the file name atomically, and syncs it if durable is true.
func writeJournal[T any](r *gitops.Repo, name string, value T, durable bool) error {
	temporary := r.GetStatePath("new")
	file, err := os.OpenFile(temporary, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(encodeJSONLine(value)); err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, r.GetStatePath(name))
}

// readJournal returns nil if the file does not exist.
func readJournal[T any](r *gitops.Repo, name string) (*T, error) {
	data, err := os.ReadFile(r.GetStatePath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, corruptJournalError{err}
	}
	return value, nil
}

func removeJournal(r *gitops.Repo, names ...string) error {
	for _, name := range names {
		if err := os.Remove(r.GetStatePath(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func hasJournal(r *gitops.Repo, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, err := os.Lstat(r.GetStatePath(name)); return err == nil })
}

// RecoverJournal completes operations interrupted by a crash and returns notices describing them. It does
// nothing while another process holds the lock. Call it before looking up a session.
func RecoverJournal(r *gitops.Repo) (notices []string, err error) {
	if !r.IsRepository() {
		return recoverBaseline(r)
	}
	if !hasJournal(r, journalFiles...) && !hasJournal(r, baselineFile) {
		return nil, nil
	}
	// Updates are short. If the updating process died, the lock is held by a git subprocess that is about to exit.
	if err := r.LockWorkTreeWhile(func() bool { return hasJournal(r, updateFile) }); errors.Is(err, gitops.ErrWorkTreeLocked) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer r.UnlockWorkTree()
	return recoverLocked(r)
}

func recoverLocked(r *gitops.Repo) (notices []string, err error) {
	removeStaleTemporaryFiles(r)
	baselineNotices, err := recoverBaseline(r)
	if err != nil || !hasJournal(r, journalFiles...) {
		return baselineNotices, err
	}
	notices, err = replayJournal(r)
	notices = append(baselineNotices, notices...)
	var unreadable *UnreadableError
	if !errors.As(err, &unreadable) && !errors.As(err, &corruptJournalError{}) {
		return notices, err
	}
	// A corrupt session must not block the work tree, and its journal may contain the user's data.
	quarantineDirectory := r.GetStatePath("damaged-" + generateRandomID())
	notices = append(notices, fmt.Sprintf("interrupted work cannot be finished (%v); its journal is in %s", err, quarantineDirectory))
	err = os.Mkdir(quarantineDirectory, 0o700)
	for _, name := range journalFiles {
		if err == nil && hasJournal(r, name) {
			err = os.Rename(r.GetStatePath(name), filepath.Join(quarantineDirectory, name))
		}
	}
	return notices, err
}

// removeStaleTemporaryFiles removes temporary files older than one hour. Readers use the directory without the lock.
func removeStaleTemporaryFiles(r *gitops.Repo) {
	entries, _ := os.ReadDir(r.GetStatePath("tmp")) // it may not exist yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			os.RemoveAll(filepath.Join(r.GetStatePath("tmp"), entry.Name()))
		}
	}
}

func replayJournal(r *gitops.Repo) (notices []string, err error) {
	if notices, err = recoverUpdate(r); err != nil {
		return notices, err
	}
	turn, err := readTurnJournal(r, getWorkTreeID(r))
	if err != nil {
		return notices, err
	}
	if turn != nil {
		s := &Session{repo: r, State: turn.state, ownsJournal: true}
		if err := s.reloadState(); err != nil {
			return notices, err
		}
		s.applyTurnState(turn.state)
		turnNotices, err := s.recoverTurn(turn)
		if notices = append(notices, turnNotices...); err != nil {
			return notices, err
		}
	}
	return notices, removeJournal(r, turnFile, backupFile)
}

func recoverUpdate(r *gitops.Repo) ([]string, error) {
	m, err := readJournal[repositoryUpdate](r, updateFile)
	if m == nil {
		return nil, err
	}
	if !m.hasStarted(r) {
		return nil, removeJournal(r, updateFile)
	}
	if err := m.completeRefUpdates(r); err != nil {
		return nil, err
	}
	s := &Session{repo: r, State: State{ID: m.Session}}
	if err := s.reloadState(); err != nil {
		return nil, err
	}
	notices, err := m.applyToWorkTree(s, true)
	if err != nil {
		return nil, err
	}
	return append([]string{"finished an interrupted " + m.Reason}, notices...), nil
}

// removeTemporaryFiles removes the temporary file and empty directories left by a file tool killed before its rename.
func (c *pendingCall) removeTemporaryFiles(r *gitops.Repo) {
	for _, name := range c.NamedPaths {
		os.Remove(r.GetAbsolutePath(path.Join(path.Dir(string(name)), gitops.TempFileName)))
		for dir := range iterateParentDirectories(string(name)) {
			if !c.WholeTree && !slices.Contains(c.Directories, Path(dir)) && isDirectory(r.GetAbsolutePath(dir)) {
				os.Remove(r.GetAbsolutePath(dir))
			}
		}
	}
}

// recoverTurn stores the interrupted call as a step and ends the turn.
func (s *Session) recoverTurn(turn *turnJournal) (notices []string, err error) {
	call, err := readJournal[pendingCall](s.repo, callFile)
	if err != nil {
		return nil, err
	}
	var events []event.Event
	if call != nil {
		call.removeTemporaryFiles(s.repo)
		outcome, err := s.finishCall(call, true)
		if err != nil && !errors.As(err, &branchSwitchedError{}) {
			return nil, err
		}
		if outcome.Commit != "" {
			notices = append(notices, fmt.Sprintf("an interrupted call (%s) had changed %s: that is now a step, which git mc undo reverses", call.Subject, s.formatRelativePaths(outcome.Paths...)))
			events = append(events, event.Event{Kind: event.KindStep, Commit: outcome.Commit, Paths: outcome.Paths})
		}
		if notices = append(notices, outcome.Notices...); len(outcome.UncoveredPaths) > 0 {
			notices = append(notices, s.formatUncoveredNotice(outcome.UncoveredPaths))
		}
	}
	if _, err := s.storeDeferredFiles(); err != nil && !errors.As(err, new(*gitops.CommandError)) { // files that git rejects stay uncommitted
		return nil, err
	}
	for _, notice := range notices {
		events = append(events, event.Event{Kind: event.KindNotice, Text: notice})
	}
	if !turn.hasEndEvent() {
		events = append(events, event.Event{Kind: event.KindTurnEnd, Failed: true, Text: "the turn was interrupted"})
	}
	t := s.beginTransaction()
	t.events = events
	return notices, t.commitEntry("turn")
}
