package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"miniclaude/agent/protocol"
	"miniclaude/agent/toolcall"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/tools"
)

// executeToolCall executes one call and records its result. A returned error ends
// the turn; an invalid or rejected call produces a failed result instead.
func (r *turnState) executeToolCall(ctx context.Context, call protocol.ToolCall, reason string) (protocol.CallOutcome, error) {
	return r.executePlannedCall(ctx, call, reason, func() (tools.Action, error) { return r.planToolCall(ctx, call) })
}

// executePlannedCall is executeToolCall for the action that planAction returns.
func (r *turnState) executePlannedCall(ctx context.Context, call protocol.ToolCall, reason string, planAction func() (tools.Action, error)) (protocol.CallOutcome, error) {
	startTime := time.Now()
	outcome := protocol.CallOutcome{Call: call.ToEventCall()}
	if err := ctx.Err(); err != nil {
		return outcome, err
	}
	action, err := planAction()
	if err == nil && action.ModifiesWorkTree {
		r.confirmQuestion(ctx)
	}
	if err == nil && !r.isAllowedByIntent(action) {
		err = r.rejectToolCall(call, errChangeInQuestion)
	}
	if err == nil && action.ModifiesWorkTree && r.Mode.RequiresReason && reason == "" {
		if reason, err = r.requestChangeReason(ctx, action.Target); err != nil {
			return outcome, err
		}
		r.emitEvent(event.Event{Kind: event.KindTextDelta, Text: reason + "\n"})
	}
	outcome.Target = cmp.Or(action.Target, protocol.GetPathArgument(outcome.Call))
	r.emitEvent(event.Event{Kind: event.KindToolCall, ToolCalls: []event.ToolCall{outcome.Call}, Text: outcome.Target})
	isRefused := false
	if err == nil {
		if err = r.BeforeTool(ctx, outcome.Call, action); err == nil {
			err = r.requestApproval(action.ApprovalRequest)
		}
		isRefused = err != nil
	}
	if err != nil {
		outcome.Result, err = tools.Result{Text: err.Error(), Failed: true}, nil
	} else {
		err = r.executeAction(ctx, &outcome, action, reason, r.AfterTool)
	}
	if err == nil {
		err = r.undoChangesOfQuestion(&outcome)
	}
	if err == nil {
		r.recordOutcome(call, outcome, isRefused)
		if r.directoryMemory.enterDirectories(action.Paths...); call.Name == "read_file" && !outcome.Result.Failed {
			r.directoryMemory.enterDirectories(action.Target)
		}
		r.emitEvent(event.Event{Kind: event.KindToolResult, ToolCalls: []event.ToolCall{outcome.Call}, Text: outcome.Result.Text,
			Failed: outcome.Result.Failed, Private: outcome.Result.IsPrivate, DurationMillis: time.Since(startTime).Milliseconds()})
	}
	return outcome, cmp.Or(err, ctx.Err())
}

// planToolCall enforces the mode's tool filter for native, recovered and MCP calls, and plans the action.
func (r *turnState) planToolCall(ctx context.Context, call protocol.ToolCall) (tools.Action, error) {
	var names []string
	for _, tool := range r.state.AllowedTools {
		if names = append(names, tool.Name); tool.Name != call.Name {
			continue
		}
		if call.Err != nil && (!tool.ReadOnly || !errors.Is(call.Err, toolcall.ErrAmbiguous)) { // running an example of a read is harmless
			return tools.Action{}, r.rejectToolCall(call, call.Err)
		}
		if call.Repair != "" {
			r.emitEvent(event.Event{Kind: event.KindRepair, Text: "recovered a call to " + call.Name + ": " + call.Repair})
		}
		return tool.PlanCall(ctx, call.Arguments)
	}
	return tools.Action{}, r.rejectToolCall(call, fmt.Errorf("%s mode has no tool %s; it has %s", r.Mode.Name, call.Name, strings.Join(names, ", ")))
}

func (r *turnState) rejectToolCall(call protocol.ToolCall, cause error) error {
	r.emitEvent(event.Event{Kind: event.KindRepair, Text: "refused a call to " + call.Name, Failed: true})
	return fmt.Errorf("not run: %w", cause)
}

// requestApproval returns an error if the user denies request. A nil request needs no approval.
func (r *turnState) requestApproval(request *tools.ApprovalRequest) error {
	if request == nil {
		return nil
	}
	approval := r.RequestApproval(*request)
	switch {
	case approval.IsApproved:
		return nil
	case approval.Reason != "":
		return errors.New("not allowed: " + approval.Reason)
	}
	return errors.New("not allowed: the user said no; do without it")
}

// executeAction runs action. If it can change files, it runs in a checkpoint, which commits the changes as one step.
func (r *turnState) executeAction(ctx context.Context, outcome *protocol.CallOutcome, action tools.Action, reason string, afterTool afterToolFunc) error {
	runAction := func() {
		if outcome.Result = action.Run(r.withOutputEvents(ctx)); afterTool != nil {
			afterTool(ctx, outcome.Call, action, outcome.Result)
		}
	}
	if !action.ModifiesWorkTree {
		runAction()
		return nil
	}
	change := session.Change{Call: outcome.Call, Target: action.Target, Reason: reason, Paths: action.Paths, KeepSecrets: action.ContainsSecret}
	if afterTool != nil {
		change.Compare = true // a formatter may modify any file
	}
	step, err := r.turn.RunCheckpointed(change, runAction)
	for _, text := range step.Notices {
		r.emitNotice(text)
	}
	if err != nil {
		return err
	}
	if step.Commit != "" {
		r.emitEvent(event.Event{Kind: event.KindStep, Commit: step.Commit, Paths: step.Paths, Diff: step.Diff, Text: reason})
	}
	// A file tool can also change files without a commit: in a non-repository directory, or excluded from checkpoints.
	if step.Commit != "" || action.Paths != nil && !outcome.Result.Failed {
		r.state.StepCount++
		outcome.ChangeKey += r.buildChangeKey(outcome.Call, action, step)
	}
	if unsandboxedAction := outcome.Result.UnsandboxedRetry; unsandboxedAction != nil && ctx.Err() == nil && r.requestApproval(unsandboxedAction.ApprovalRequest) == nil {
		return r.executeAction(ctx, outcome, *unsandboxedAction, reason, afterTool)
	}
	return nil
}

// buildChangeKey identifies the change that a call made. A diff alone does not, since it omits large and binary files.
func (r *turnState) buildChangeKey(call event.ToolCall, action tools.Action, step session.CheckpointResult) string {
	if action.Paths == nil { // the arguments of a command do not determine the content, but the blob IDs do
		if blobIDs, err := r.Repo.RunGit("diff-tree", "-r", "--root", "--no-commit-id", step.Commit); err == nil {
			return blobIDs
		}
	}
	return step.Diff + string(call.Arguments)
}
