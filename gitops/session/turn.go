package session

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
)

// Turn is the work for one prompt. It holds the work tree lock until EndTurn.
// RecordEvent is safe for concurrent use; the other methods are not.
type Turn struct {
	session           *Session
	repo              *gitops.Repo
	note              Note
	branch            string // the branch expected at the first step, if the session has no working branch
	backup            backupWriter
	steps             []Step // this turn's steps, oldest first
	attemptStartIndex int    // the index in steps at which the current attempt starts
	changedPaths      []string
	originals         originalFiles
	cancelWatchdog    func() // set by the first RunWithFiles

	lastScan                             *workTreeScan
	uncoveredPaths, unscannedDirectories []string // see ListUncoveredPaths and ListUnscannedDirectories

	mutex    sync.Mutex
	private  privateText
	filtered filteredText
	journal  *os.File
}

// BeginTurn acquires the lock, runs crash recovery and reloads the session.
func (s *Session) BeginTurn(prompt, model, mode string) (*Turn, error) {
	t := &Turn{session: s, repo: s.repo, lastScan: s.lastScan, note: Note{Session: s.ID, Prompt: maskAndTruncate(prompt, 2000), Model: model}}
	t.private = privateText{repo: s.repo, isPathPrivate: map[string]bool{}}
	if s.repo.IsRepository() {
		head, err := s.acquireLock()
		if err != nil {
			return nil, err
		}
		t.branch = head.Branch
		if err := t.filtered.loadFiles(&t.private); err != nil {
			s.repo.UnlockWorkTree()
			return nil, fmt.Errorf("cannot list the files that have a clean filter: %w", err)
		}
	}
	s.Title, s.Model, s.Mode = cmp.Or(s.Title, collapseWhitespace(maskAndTruncate(prompt, 100))), model, mode
	s.Turns++
	s.Updated, s.JournalOffset = time.Now(), JournalOffset{Journal: generateRandomID()}
	if !s.repo.IsRepository() {
		return t, nil
	}
	s.WorkTree = getWorkTreeID(s.repo)
	err := writeJournal(s.repo, turnFile, s.State, false)
	if err == nil {
		t.journal, err = os.OpenFile(s.repo.GetStatePath(turnFile), os.O_APPEND|os.O_WRONLY, 0)
	}
	if err != nil {
		s.repo.UnlockWorkTree()
		return nil, fmt.Errorf("cannot begin the turn: %w", err)
	}
	s.ownsJournal = true
	return t, nil
}

// RecordEvent appends e to the log with secrets masked. It survives a kill and is immediately visible to other processes.
func (t *Turn) RecordEvent(e event.Event) error {
	if !e.Kind.IsStored() {
		return nil
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.repo.IsRepository() {
		t.session.inMemoryEvents = append(t.session.inMemoryEvents, e)
		return nil
	}
	written, err := t.journal.Write(encodeJSONLine(sanitizeEvent(t.private.maskEvent(t.filtered.prepareEvent(&t.private, e)))))
	if err == nil {
		return nil
	}
	if info, statErr := t.journal.Stat(); statErr == nil { // a partial line would corrupt the next one
		err = errors.Join(err, os.Truncate(t.journal.Name(), info.Size()-int64(written)))
	}
	return fmt.Errorf("cannot record the session: %w", err)
}

// Change describes a tool call that is about to change files.
type Change struct {
	Call        event.ToolCall
	Target      string   // the path, or the command
	Reason      string   // the model's explanation
	Paths       []string // nil if unknown: the work tree is then compared before and after
	Compare     bool     // compare even though Paths is set, as when a hook runs after the tool
	KeepSecrets bool     // the user approved committing a secret
}

// RunCheckpointed backs up what the call could overwrite, calls run, and commits the changes.
// An error ends the turn. If run was called, the next command stores its step.
func (t *Turn) RunCheckpointed(c Change, run func()) (CheckpointResult, error) {
	defer t.recordOriginalFiles(c)()
	if !t.repo.IsRepository() {
		return t.runWithoutCheckpoint(c, run), nil
	}
	s := t.session
	head, err := t.checkStepAllowed()
	if err != nil {
		return CheckpointResult{}, err
	}
	call := &pendingCall{Head: head, Note: t.note, Command: c.Paths == nil, WholeTree: c.Paths == nil || c.Compare, KeepSecrets: c.KeepSecrets}
	t.mutex.Lock()
	c.Reason, c.Call.Arguments = t.private.maskSeenText(c.Reason), t.private.maskArguments(c.Call.Arguments)
	if call.Command {
		c.Target = t.private.maskSeenText(c.Target)
	}
	t.mutex.Unlock()
	limit := 200
	if call.Command {
		limit = 48
	}
	call.Subject = collapseWhitespace(c.Call.Name + " " + maskAndTruncate(c.Target, limit))
	call.Note.Tool, call.Note.Reason = c.Call.Name, maskAndTruncate(c.Reason, 1000)
	call.Note.Call = maskAndTruncate(string(maskJSON(c.Call.Arguments)), 1000)
	if err := t.journalCall(call, c.Paths); err != nil {
		return CheckpointResult{}, fmt.Errorf("%s was not run, because your work could not be saved first: %w", call.Subject, err)
	}
	runWithHeartbeat(t.repo, run)
	wasIndexCurrent := t.isIndexListingCurrent()
	outcome, err := s.finishCall(call, false)
	t.recordCoverage(call, &outcome)
	if err != nil && hasJournal(t.repo, callFile) && !hasJournal(t.repo, updateFile) {
		return CheckpointResult{}, fmt.Errorf("%s ran, but its step is not stored yet: %w; nothing is lost, and the next git mc command stores it", call.Subject, err)
	}
	if err = cmp.Or(err, t.appendStep(outcome)); err == nil && outcome.Commit != "" && wasIndexCurrent {
		t.lastScan.index = t.lastScan.index.applyStep(t.repo, t.steps[len(t.steps)-1])
	}
	return outcome, err
}

func (t *Turn) isIndexListingCurrent() bool {
	return t.lastScan != nil && t.lastScan.index.isCurrent(t.repo)
}

// appendStep adds the step of outcome, if it has one, to the turn.
func (t *Turn) appendStep(outcome CheckpointResult) error {
	if outcome.Commit == "" {
		return nil
	}
	step, err := t.session.loadStep(t.session.Top)
	t.steps, t.changedPaths = append(t.steps, step), append(t.changedPaths, outcome.Paths...)
	return err
}

// storeDeferredFiles is Session.storeDeferredFiles, with the step added to the turn.
func (t *Turn) storeDeferredFiles() error {
	outcome, err := t.session.storeDeferredFiles()
	return cmp.Or(err, t.appendStep(outcome))
}

// checkStepAllowed returns an error if the repository state does not allow another step in this turn.
func (t *Turn) checkStepAllowed() (gitops.Head, error) {
	s := t.session
	head, err := s.readHead()
	switch {
	case err != nil:
		return head, err
	case hasJournal(t.repo, callFile, updateFile):
		return head, errors.New("the last step is not stored yet: end this turn, and the next one stores it")
	}
	if err := checkRepositoryIdle(t.repo); err != nil {
		return head, err
	}
	if s.Branch != "" && !s.isBranchCheckedOut(head) {
		return head, s.newNotCheckedOutError()
	}
	if s.Branch == "" && head.Branch != t.branch {
		return head, errors.New("the branch was switched during the turn: submit the task again to continue on this branch")
	}
	return head, nil
}

// runWithoutCheckpoint runs a call in a non-repository directory, where changes are diffed but not stored.
func (t *Turn) runWithoutCheckpoint(c Change, run func()) (outcome CheckpointResult) {
	read := func(name string) []byte {
		if info, err := os.Stat(t.repo.GetAbsolutePath(name)); err != nil || info.Size() > maxDiffBytes || !info.Mode().IsRegular() {
			return nil
		}
		data, _ := os.ReadFile(t.repo.GetAbsolutePath(name)) // an unreadable file is diffed as empty
		return data
	}
	before := map[string][]byte{}
	for _, name := range c.Paths {
		before[name] = read(name)
	}
	run()
	for _, name := range c.Paths {
		if diff := gitops.FormatDiff(name, before[name], read(name)); diff != "" {
			outcome.Paths = append(outcome.Paths, name)
			if !secrets.IsCredentialFile(name) {
				outcome.Diff += secrets.MaskText(diff)
			}
		}
	}
	t.changedPaths = append(t.changedPaths, outcome.Paths...)
	return outcome
}

// ListChangedPaths returns the paths changed by this turn's steps.
func (t *Turn) ListChangedPaths() []string {
	return slices.Compact(slices.Sorted(slices.Values(t.changedPaths)))
}

// recordCoverage records what undo does not cover after call, and adds a notice for the paths that are new in this turn.
func (t *Turn) recordCoverage(call *pendingCall, outcome *CheckpointResult) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.private.setSources(call)
	t.unscannedDirectories = append(t.unscannedDirectories, call.listUnscannedDirectories()...)
	if paths := subtractNames(outcome.UncoveredPaths, t.uncoveredPaths); len(paths) > 0 {
		t.uncoveredPaths, outcome.Notices = append(t.uncoveredPaths, paths...), append(outcome.Notices, t.session.formatUncoveredNotice(paths))
	}
}

// ListUncoveredPaths returns the paths that this turn changed and that undo cannot restore. Directories end in a slash.
func (t *Turn) ListUncoveredPaths() []string { return slices.Sorted(slices.Values(t.uncoveredPaths)) }

// ListUnscannedDirectories returns the directories that are too large for this turn's commands to be checked for changes in them.
func (t *Turn) ListUnscannedDirectories() []string {
	return slices.Compact(slices.Sorted(slices.Values(t.unscannedDirectories)))
}

// UndoSteps undoes this turn's steps.
func (t *Turn) UndoSteps() error {
	if len(t.steps) == 0 {
		return nil
	}
	if err := t.storeDeferredFiles(); err != nil {
		return err
	}
	head, err := t.session.readHead()
	if err != nil {
		return err
	}
	if _, err := t.session.undoLocked(head, Selection{Count: len(t.steps)}); err != nil {
		return err
	}
	t.steps, t.changedPaths, t.attemptStartIndex = nil, nil, 0
	head, err = t.repo.ReadHead()
	t.branch = head.Branch
	return err
}

// EndTurn stores the remaining events and releases the lock. After a failure, the next command stores them.
func (t *Turn) EndTurn() error {
	s := t.session
	if !s.ownsJournal {
		return nil
	}
	if t.cancelWatchdog != nil {
		t.cancelWatchdog()
	}
	defer t.repo.UnlockWorkTree()
	defer func() { s.ownsJournal = false }()
	t.journal.Close()
	t.backup.file.Close()
	if hasJournal(t.repo, callFile, updateFile) {
		return nil // RunCheckpointed has already returned the error
	}
	if err := t.storeDeferredFiles(); err != nil {
		return err
	}
	if err := s.beginTransaction().commitEntry("turn"); err != nil {
		return err
	}
	tracked := map[string]bool{}
	for _, step := range t.steps {
		for _, f := range step.Files {
			tracked[string(f.Path)] = f.IndexAfter.IsPresent()
		}
	}
	wasIndexCurrent := t.isIndexListingCurrent()
	t.repo.RefreshIndex(slices.DeleteFunc(t.ListChangedPaths(), func(name string) bool { return !tracked[name] }))
	if s.lastScan = t.lastScan; wasIndexCurrent { // a refresh changes only stat data
		s.lastScan.index.adoptIndexFile(t.repo)
	}
	return removeJournal(t.repo, turnFile, backupFile)
}
