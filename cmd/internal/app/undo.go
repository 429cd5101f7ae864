package app

import (
	"errors"

	"miniclaude/gitops/session"
	"miniclaude/modes/resolve"
)

// UndoOptions specifies which steps UndoSteps reverses, and how.
type UndoOptions struct {
	Selection session.Selection
	Revert    bool // add a revert commit instead of resetting the working branch
	// SelectCount, if not nil, determines Selection.Count from the active session.
	SelectCount func(active *session.Session) (int, error)
	// SelectRunCount replaces SelectCount after a resolve. runs has the paths of each run, newest first.
	SelectRunCount func(runs [][]string) (int, error)
}

// UndoResult is the effect of UndoSteps.
type UndoResult struct {
	session.Result
	ConflictPaths []string // if set, runs of resolve were undone instead of steps, and Result is empty
}

// FindActiveSession returns the stored session that last changed the work tree, after crash recovery.
// action names the operation in the error returned if there is none.
func (e *Environment) FindActiveSession(action string) (*session.Session, error) {
	repo, err := e.OpenRepo()
	if err != nil {
		return nil, err
	}
	active, err := session.FindActiveForUpdate(repo)
	if active == nil && err == nil {
		err = errors.New("there is nothing to " + action + ": no session has changed this work tree")
	}
	return active, err
}

// UndoSteps reverses runs of resolve while their operation is in progress, and otherwise steps of the active session.
func (e *Environment) UndoSteps(options UndoOptions) (result UndoResult, err error) {
	if result.ConflictPaths, err = e.undoResolveRuns(options); err == nil && result.ConflictPaths == nil {
		result.Result, err = e.undoSessionSteps(options)
	}
	return result, err
}

// undoResolveRuns returns nil if there is no run to undo. A run counts as one step and as one turn.
func (e *Environment) undoResolveRuns(options UndoOptions) (paths []string, err error) {
	repo, err := e.OpenRepo()
	if err != nil {
		return nil, err
	}
	runs, err := resolve.ListRuns(repo)
	runCount := max(options.Selection.Count, 1)
	switch {
	case len(runs) == 0:
		return nil, err
	case options.Revert:
		return nil, errors.New("the last change is from git mc resolve, which made no commit to revert; git mc undo restores the conflicts")
	case options.Selection.All:
		runCount = len(runs)
	case options.SelectRunCount != nil:
		if runCount, err = options.SelectRunCount(runs); err != nil {
			return nil, err
		}
	}
	return resolve.UndoRuns(repo, runCount, options.Selection.DryRun)
}

func (e *Environment) undoSessionSteps(options UndoOptions) (session.Result, error) {
	active, err := e.FindActiveSession("undo")
	if err != nil {
		return session.Result{}, err
	}
	if options.SelectCount != nil {
		if options.Selection.Count, err = options.SelectCount(active); err != nil {
			return session.Result{}, err
		}
	}
	defer e.showSessionNotices(active)
	if options.Revert {
		return active.RevertSteps(options.Selection)
	}
	return active.UndoSteps(options.Selection)
}

// RedoSteps reapplies the last stepCount undone steps of the active session.
func (e *Environment) RedoSteps(stepCount int) (session.Result, error) {
	active, err := e.FindActiveSession("redo")
	if err != nil {
		return session.Result{}, err
	}
	defer e.showSessionNotices(active)
	return active.RedoSteps(stepCount)
}

func (e *Environment) showSessionNotices(stored *session.Session) {
	for _, notice := range stored.Notices {
		e.frontend.ShowNotice(notice)
	}
}
