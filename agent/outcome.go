package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"miniclaude/agent/protocol"
	"miniclaude/agent/toolcall"
	"miniclaude/agent/verify"
	"miniclaude/tools/textedit"
)

var fileModifyingToolNames = []string{"write_file", "edit_file", "delete_file", "move_file", "rename_symbol"}

// recordOutcome updates the evidence on which validateFinalAnswer and the protocol fallback decide.
func (r *turnState) recordOutcome(call protocol.ToolCall, outcome protocol.CallOutcome, isRefused bool) {
	r.hasExecutedCall = true
	r.hasSeenFailures = r.hasSeenFailures || call.Name == "run_command" && verify.HasFailureLog(outcome.Result.Text)
	switch {
	case isRefused:
		r.hasRefusedCall = true
	case errors.Is(call.Err, toolcall.ErrAmbiguous): // an example is not a failed edit
	case outcome.Result.Failed && slices.Contains(fileModifyingToolNames, call.Name) && r.state.CanChangeFiles:
		r.failedCallCount++
		r.lastEditError = call.Name + " " + outcome.Target
		if !outcome.Result.IsPrivate {
			firstLine, _, _ := strings.Cut(outcome.Result.Text, "\n")
			r.lastEditError = textedit.TruncateLine(firstLine, 300)
		}
	case call.Err != nil:
		r.failedCallCount++
	case outcome.ChangeKey != "":
		r.failedCallCount = 0
	}
}

// validateFinalAnswer accepts or rejects a response without calls. It returns false if the loop must continue.
// It decides on the work tree, the calls' results and the stated intent, never on the answer's wording.
func (r *turnState) validateFinalAnswer(ctx context.Context, response protocol.ParsedResponse) (done bool, err error) {
	hasChanges := r.state.StepCount > 0
	syntaxErrors := r.Workspace.ListNewSyntaxErrors()
	switch {
	case response.Text == "" && (response.RawContent == "" || !hasChanges && r.lastEditError == ""): // a server can discard a native call without an error
		return false, r.handleResponseError(emptyReplyError)
	case !r.state.CanChangeFiles:
		return true, nil
	case !hasChanges:
		return r.validateAnswerWithoutChanges(ctx, response.Text)
	case len(syntaxErrors) > 0:
		r.protocol.ResetRestrictions()
		return false, r.handleResponseError(newRemainingSyntaxError(syntaxErrors[0]))
	case r.state.StepCount > r.checkedStepCount:
		return r.verifyChanges(ctx)
	case r.checkFailure != nil:
		return true, r.checkFailure
	}
	return true, nil
}

// validateAnswerWithoutChanges accepts the answer of a turn that changed no file, unless the task required a change.
func (r *turnState) validateAnswerWithoutChanges(ctx context.Context, answer string) (done bool, err error) {
	if r.lastEditError != "" && !r.isReadOnlyTurn() {
		if r.switchToConstrainedProtocol() {
			r.appendFeedback(missingChangeError.retryPrompt)
			return false, nil
		}
		return true, &IncompleteTurnError{Reason: "no file changed, because every edit failed (" + r.lastEditError + "); " + rephraseHint}
	}
	if isDecided, done, err := r.verifyUnchangedTree(ctx); isDecided {
		return done, err
	}
	switch intent := r.resolveIntent(ctx); {
	case intent == protocol.IntentRun && !r.hasExecutedCall:
		return false, r.handleResponseError(missingCommandError)
	case !intent.RequiresChange():
		return true, ctx.Err()
	case r.hasRefusedCall:
		return true, &IncompleteTurnError{Reason: "no file changed, because a tool call was not allowed; approve it, or rephrase the prompt"}
	}
	// A code block shows that the model has a change and cannot send it. Without one, it may
	// have a reason to make none, and the constrained protocol would force an edit.
	responseErr := missingChangeError
	responseErr.isCallFailure = strings.Contains(answer, "```")
	return false, r.handleResponseError(responseErr)
}
