package agent

import (
	"context"
	"errors"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/tools"
)

var (
	errChangeInQuestion      = errors.New("the task is a question, so no file may change; give your answer")
	errDeletionWithoutIntent = errors.New(`a deletion requires the task's intent; begin the reply with {"intent":"delete", if the user asked for one`)
)

// resolveIntent returns the intent that the model has stated. If there is none, it requests one, at
// most once per task, and returns protocol.IntentUnstated if that request fails.
func (r *turnState) resolveIntent(ctx context.Context) protocol.Intent {
	if r.state.Intent != protocol.IntentUnstated || r.hasRequestedIntent {
		return r.state.Intent
	}
	r.hasRequestedIntent = true
	conversation := r.protocol.BuildRequest()
	// Only Ollama accepts tools together with a schema. Without the tools, the cached prefix would not match, so the task is sent alone.
	if len(conversation.Tools) > 0 && r.Model.Server.Kind != llm.Ollama {
		conversation = llm.Request{}
	}
	r.state.Intent = r.requestIntent(ctx, conversation)
	return r.state.Intent
}

// requestIntent asks for the task's intent at the end of conversation. It returns protocol.IntentUnstated if the request fails.
func (r *turnState) requestIntent(ctx context.Context, conversation llm.Request) protocol.Intent {
	r.emitEvent(event.Event{Kind: event.KindRequestSent, Text: "classifying the task"})
	reply, err := r.Model.StreamChat(ctx, protocol.BuildIntentRequest(conversation, r.state.Task))
	if err != nil {
		return protocol.IntentUnstated
	}
	r.recordUsage(reply.Usage)
	return protocol.ParseIntent(reply.Content)
}

// confirmQuestion sets the intent before the first change of a native turn, whose replies state none. A wrong
// "question" would block the task, so two different requests must agree on it. Only a task with
// a question mark pays for them, or every edit would.
func (r *turnState) confirmQuestion(ctx context.Context) {
	isPredictedChange := r.predictedIntent != protocol.IntentUnstated && r.predictedIntent != protocol.IntentQuestion
	if !strings.ContainsAny(r.state.Task, "?？¿؟") || r.isConstrained() || r.state.Intent != protocol.IntentUnstated || isPredictedChange || r.state.StepCount > 0 || len(verify.ParseFailures(r.state.Task)) > 0 {
		return
	}
	predictedIntent := r.predictedIntent
	r.predictedIntent = protocol.IntentChange
	reply, err := r.Model.StreamChat(ctx, protocol.BuildChangeRequest(r.findPreviousAnswer(), r.state.Task))
	if err != nil {
		return // the next request reports a failure of the server
	}
	if r.recordUsage(reply.Usage); !protocol.IsChangeDenied(reply.Content) {
		return
	}
	if predictedIntent == protocol.IntentUnstated {
		predictedIntent = r.requestIntent(ctx, llm.Request{})
	}
	if predictedIntent == protocol.IntentQuestion {
		r.state.Intent = protocol.IntentQuestion
	}
}

// findPreviousAnswer returns the latest answer in the conversation, to which a task such as "yes" refers, or "".
func (r *turnState) findPreviousAnswer() string {
	answer, _ := r.state.History.FindLastAnswer()
	return answer.Text
}

// isAllowedByIntent reports whether action may run. A question permits no file tool. It permits a
// command, such as a test run, only where undoChangesOfQuestion can revert its effects.
func (r *turnState) isAllowedByIntent(action tools.Action) bool {
	return !r.isReadOnlyTurn() || !action.ModifiesWorkTree || action.Paths == nil && r.Repo.IsRepository()
}

// isReadOnlyTurn reports whether the turn is a question. A question that was queued after a change does not make it one.
func (r *turnState) isReadOnlyTurn() bool {
	return r.state.Intent == protocol.IntentQuestion && !r.hasPermittedChange
}

// undoChangesOfQuestion reverts the changes of a command that ran for a question.
func (r *turnState) undoChangesOfQuestion(outcome *protocol.CallOutcome) error {
	if outcome.ChangeKey == "" {
		return nil
	}
	if !r.isReadOnlyTurn() {
		r.hasPermittedChange = true
		return nil
	}
	r.emitNotice("the task is a question, so the command's changes to files were undone")
	r.state.StepCount, outcome.ChangeKey = 0, ""
	outcome.Result.Text += "\n[Its changes to files were undone, since the task is a question.]"
	return r.turn.UndoSteps()
}
