// Package verify detects and runs a project's check command, and separates new
// failures from those that the work tree had before the turn.
package verify

import (
	"context"
	"errors"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/tools"
)

// ErrDeclined reports that the user denied approval for the check command.
var ErrDeclined = errors.New("the check was declined; to allow it, set mc.check")

// Check is the check command of a conversation and its approval state.
type Check struct {
	// Command is the value of mc.check, or a detected command that the user approved.
	// If it is "", a command is detected and needs approval; "off" disables the check.
	Command string
	// RequestApproval requests approval for a detected command, and may store it for the repository.
	RequestApproval func(command string, request tools.ApprovalRequest) tools.Approval

	isDeclined bool
}

// ResolveCommand returns the check command for repo, or "" if there is none.
func (c *Check) ResolveCommand(repo *gitops.Repo) string {
	switch c.Command {
	case "off":
		return ""
	case "":
		return DetectCommand(repo)
	}
	return c.Command
}

// Verifier runs a Check in the real work tree. Its runs make no step.
type Verifier struct {
	Check           *Check
	Repo            *gitops.Repo
	Workspace       *tools.Workspace
	Turn            *session.Turn // required by VerifyChanges; otherwise it may be nil
	RequestApproval func(tools.ApprovalRequest) tools.Approval
	EmitEvent       func(event.Event)
}

// Task is what the turn was asked to do.
type Task struct {
	Prompt string
	// IsFixingTests reports whether the task is to make failing tests pass. It may cost a
	// request, so it is called only if the check failed before the turn.
	IsFixingTests func() bool
}

// Result is the evaluation of a turn's changes.
type Result struct {
	Status event.Verification
	// The other fields are set if Status is event.VerificationFailed.
	Reason       string // for the user
	Instruction  string // for the model
	Details      string // the failures, as readable text
	FailureCount int    // at least 1
	IsPrivate    bool   // Details must not be stored
}

// RunCheck obtains approval for command and runs it once. It returns the check event,
// which it does not emit; its Text is the command and the failed tests or the output.
func (v *Verifier) RunCheck(ctx context.Context, command string) (event.Event, error) {
	_, run, err := v.startCheck(ctx, command)
	if err != nil {
		return event.Event{}, err
	}
	return v.buildCheckEvent(run, run.FormatResult()), nil
}

// BuildCheckEvent returns the event that RunCheck would return for run.
func (r *TestRunner) BuildCheckEvent(run *TestRun) event.Event {
	check := &checkRun{Report: run.Report, result: tools.Result{IsPrivate: run.IsPrivate}, duration: run.Duration}
	return r.verifier.buildCheckEvent(check, run.FormatResult())
}

// ResetDecline makes the next run request approval again, although the user has declined the check.
func (c *Check) ResetDecline() { c.isDeclined = false }

// VerifyChanges runs the check, compares it with the baseline if necessary, and emits the outcome.
func (v *Verifier) VerifyChanges(ctx context.Context, task Task) (Result, error) {
	command := v.Check.ResolveCommand(v.Repo)
	if command == "" {
		return Result{Status: event.Unverified}, nil
	}
	e, err := evaluation{Verifier: v, task: task}, ErrDeclined
	if !v.Check.isDeclined {
		e.action, e.current, err = v.startCheck(ctx, command)
	}
	if v.Check.isDeclined = errors.Is(err, ErrDeclined); v.Check.isDeclined {
		v.emitNotice("the change is not checked: running " + command + " was declined; to allow it, set mc.check")
		return Result{Status: event.Unverified}, nil
	} else if err != nil {
		return Result{}, err
	}
	result, notice, err := e.evaluateRun(ctx)
	if err == nil && e.hasStaleOutputs {
		_, err = v.runAction(ctx, e.action, "rebuilding the check's output files")
	}
	if err != nil {
		return Result{}, err
	}
	result.Details, result.IsPrivate = v.compactText(result.Details), e.current.result.IsPrivate
	checkEvent := v.buildCheckEvent(e.current, result.Details)
	if checkEvent.Failed && result.Details == "" {
		checkEvent = v.buildCheckEvent(e.current, e.current.FormatResult())
	}
	checkEvent.Failed = checkEvent.Failed || result.Status == event.VerificationFailed
	if v.EmitEvent(checkEvent); notice != "" {
		v.emitNotice(notice)
	}
	return result, nil
}

func (v *Verifier) emitNotice(text string) {
	if v.EmitEvent != nil {
		v.EmitEvent(event.Event{Kind: event.KindNotice, Text: text})
	}
}
