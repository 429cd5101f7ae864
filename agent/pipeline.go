package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/tools"
	"miniclaude/tools/filetype"
)

// minAttachedTokensForPrediction is the size of the attached context from which a constrained
// turn requests its intent first. A pipeline does not read that context, which can take minutes.
const minAttachedTokensForPrediction = 700

// Pipeline does a task in Go instead of the loop. It returns the answer for the user, also with an error.
// If it returns neither, it has declined the task and changed nothing.
type Pipeline func(ctx context.Context, turn PipelineTurn) (answer string, err error)

// PipelineTurn is the part of a running turn that a Pipeline uses.
type PipelineTurn struct {
	Agent      *Agent
	Task       string
	NamedFiles []string // named in Task
	// Verifier also has the session's turn, and the EmitEvent that stores events.
	Verifier    *verify.Verifier
	RecordUsage func(llm.Usage)
	// ExecuteAction runs action as a call of the tool, with the mode's approval and hooks, as one step.
	ExecuteAction func(ctx context.Context, toolName string, arguments map[string]string, action tools.Action, reason string) (tools.Result, error)
}

// predictIntentAtStart requests the intent before the turn's first request, if a pipeline is likely to make that one
// unnecessary. The word that it looks for only saves time: without it, the first replies lead to the same pipeline.
func (r *turnState) predictIntentAtStart(ctx context.Context) protocol.Intent {
	isContextLarge := !r.state.History.HasEvent(event.KindTurnEnd) && llm.EstimateTokens(r.state.AttachedText+r.state.Task) >= minAttachedTokensForPrediction
	if !strings.Contains(strings.ToLower(r.state.Task), "test") || r.isConstrained() && !isContextLarge {
		return protocol.IntentUnstated
	}
	return r.predictIntent(ctx)
}

// findIntentForCalls returns the intent that selects a pipeline in place of calls. Native calls do
// not state it, so it is requested once a command has shown failing tests, or a call is to write a test file.
func (r *turnState) findIntentForCalls(ctx context.Context, calls []protocol.ToolCall) protocol.Intent {
	writesTest := slices.ContainsFunc(calls, func(call protocol.ToolCall) bool {
		return (call.Name == "write_file" || call.Name == "edit_file") && filetype.IsTest(protocol.GetPathArgument(call.ToEventCall()))
	})
	if r.state.Intent != protocol.IntentUnstated || r.state.StepCount > 0 || !writesTest && !r.hasSeenFailures {
		return r.state.Intent
	}
	return r.predictIntent(ctx)
}

// predictIntent requests the intent, at most once. The result only selects a pipeline: the model may not have seen the code.
func (r *turnState) predictIntent(ctx context.Context) protocol.Intent {
	if r.SearchTimeout == 0 || !r.state.CanChangeFiles || r.hasPredictedIntent || verify.HasFailureLog(r.state.Task) {
		return protocol.IntentUnstated
	}
	var conversation llm.Request
	if r.state.History.HasEvent(event.KindResponse) && r.Model.Server.Kind == llm.Ollama { // a separate request would evict the conversation from its cache
		conversation = r.protocol.BuildRequest()
	}
	r.hasPredictedIntent, r.predictedIntent = true, r.requestIntent(ctx, conversation)
	return r.predictedIntent
}

// runPipeline runs the pipeline for intent, at most once per turn. If isHandled is false, the loop does the task.
func (r *turnState) runPipeline(ctx context.Context, intent protocol.Intent) (isHandled bool, err error) {
	if intent != protocol.IntentAddTests {
		return r.searchBeforeLoop(ctx, intent)
	}
	if r.AddTests == nil || r.SearchTimeout == 0 || !r.state.CanChangeFiles || r.hasRunPipeline || r.state.StepCount > 0 {
		return false, nil
	}
	r.hasRunPipeline = true
	answer, err := r.AddTests(ctx, PipelineTurn{
		Agent: r.Agent, Task: r.state.Task, NamedFiles: r.state.NamedFiles, ExecuteAction: r.executePipelineAction, RecordUsage: func(usage llm.Usage) { r.recordUsage(usage) },
		Verifier: r.newVerifier(),
	})
	if answer == "" {
		return err != nil, err
	}
	r.state.Intent = intent
	if err == nil {
		if _, err = r.verifyChanges(ctx); err == nil && r.checkFailure != nil {
			err = &IncompleteTurnError{Reason: r.checkFailure.Reason}
		}
	}
	r.emitAnswer(answer)
	return true, err
}

// emitAnswer shows and stores an answer that Go has written.
func (r *turnState) emitAnswer(answer string) {
	r.emitEvent(event.Event{Kind: event.KindTextDelta, Text: answer})
	r.emitEvent(event.Event{Kind: event.KindResponse, Text: answer})
}

func (r *turnState) executePipelineAction(ctx context.Context, toolName string, arguments map[string]string, action tools.Action, reason string) (tools.Result, error) {
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return tools.Result{}, err
	}
	call := protocol.NewToolCall(toolName, encoded)
	r.emitEvent(event.Event{Kind: event.KindResponse, ToolCalls: []event.ToolCall{call.ToEventCall()}})
	outcome, err := r.executePlannedCall(ctx, call, reason, func() (tools.Action, error) { return action, nil })
	return outcome.Result, err
}
