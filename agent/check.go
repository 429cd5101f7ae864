package agent

import (
	"context"

	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

const (
	// maxCheckRounds is the number of failed checks that ends an attempt.
	maxCheckRounds = 3
	// maxFeedbackBytes limits the failures that are sent to the model.
	maxFeedbackBytes = 2000
)

func (r *turnState) newVerifier() *verify.Verifier {
	return &verify.Verifier{Check: r.Check, Repo: r.Repo, Workspace: r.Workspace, Turn: r.turn, RequestApproval: r.RequestApproval, EmitEvent: r.emitEvent}
}

// verifyChanges runs the check. It returns false if it sent the model failures to fix.
func (r *turnState) verifyChanges(ctx context.Context) (done bool, err error) {
	result, err := r.newVerifier().VerifyChanges(ctx, verify.Task{Prompt: r.state.Task, IsFixingTests: func() bool { return r.isFixingTests(ctx) }})
	r.checkedStepCount, r.checkFailure, r.verification = r.state.StepCount, nil, result.Status
	if r.state.HasCheckFailure = result.Status == event.VerificationFailed; !r.state.HasCheckFailure {
		return true, err
	}
	if isFixed, err := r.searchAfterCheck(ctx, result.Details); err != nil {
		return true, err
	} else if isFixed {
		return r.verifyChanges(ctx)
	}
	r.checkFailure = &IncompleteTurnError{newFailureCount: result.FailureCount, Reason: result.Reason + "; continue with another prompt"}
	if r.state.StepCount > 0 {
		r.checkFailure.Reason += " after inspecting git mc diff, or undo the turn with git mc undo --turn"
	}
	if r.failedCheckCount++; r.failedCheckCount >= maxCheckRounds {
		return true, r.checkFailure
	}
	r.protocol.ResetRestrictions()
	details := textedit.TruncateMiddle(result.Details, min(r.Workspace.GetMaxResultBytes(), maxFeedbackBytes))
	r.emitEvent(event.Event{Kind: event.KindFeedback, Text: result.Instruction + "\n" + details + r.attachFailureCode(ctx, result.Details), Private: result.IsPrivate})
	return false, nil
}

// isFixingTests reports whether the task is to make failing tests pass: the prompt contains their output, or the model states that intent.
func (r *turnState) isFixingTests(ctx context.Context) bool {
	return len(verify.ParseFailures(r.state.Task)) > 0 || r.resolveIntent(ctx) == protocol.IntentFixTests
}

// verifyUnchangedTree runs the check if a task to fix tests changed no file. isDecided is false if the check settles nothing.
func (r *turnState) verifyUnchangedTree(ctx context.Context) (isDecided, done bool, err error) {
	if r.checkFailure != nil {
		return true, true, r.checkFailure
	}
	if r.resolveIntent(ctx) == protocol.IntentQuestion || r.hasRefusedCall || r.verification != "" || !r.isFixingTests(ctx) {
		return false, false, nil
	}
	done, err = r.verifyChanges(ctx)
	isAlreadyFixed := r.verification == event.Verified && r.state.Intent == protocol.IntentFixTests
	return err != nil || !done || isAlreadyFixed, done, err
}

// getVerification returns the status of a turn that ended with err.
func (r *turnState) getVerification(err error) event.Verification {
	switch {
	case err != nil:
		return event.VerificationFailed
	case r.verification == event.Verified && r.checkedStepCount == r.state.StepCount:
		return event.Verified
	}
	return event.Unverified
}

// withOutputEvents returns a context under which a command's output is emitted as it arrives.
func (r *turnState) withOutputEvents(ctx context.Context) context.Context {
	return tools.WithCommandOptions(ctx, tools.CommandOptions{OnOutput: func(chunk tools.OutputChunk) {
		if outputEvent, isVisible := verify.NewOutputEvent(chunk); isVisible {
			r.emitEvent(outputEvent)
		}
	}})
}
