// Package agent runs one turn: it requests completions, executes the tool calls
// in them and verifies the changes. It has no terminal dependency: progress is
// emitted as events, and user interaction goes through callbacks.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/tools"
)

// Mode is a system prompt and a tool filter. Calls to other tools are rejected regardless of the prompt.
type Mode struct {
	Name   string
	Prompt string
	// AllowsTool reports whether the mode offers a tool. It is nil for a mode without tools.
	AllowsTool func(tools.Tool) bool
	// RequiresReason makes the model state a reason for every change.
	RequiresReason bool
}

// Agent combines a model, its tools and the callbacks of a front end.
type Agent struct {
	Model                  *llm.Model
	UseConstrainedProtocol bool // constrain replies to a JSON schema instead of using native tool calls
	Mode                   Mode
	Memory                 string
	Repo                   *gitops.Repo
	Workspace              *tools.Workspace
	Tools                  []tools.Tool // the tools of all modes
	Check                  *verify.Check
	MaxSteps               int // maximum requests per attempt
	MaxAttempts            int
	SearchTimeout          time.Duration // of all searches in one turn; 0 disables them

	TaskDetails string // spells out what the prompt refers to; it is prepended to the task, on its first line
	FailureLog  string // output that the user has just read; the code of its frames and failing tests is attached
	IsRetry     bool   // the user rejected an answer to this prompt, so sampling uses retryTemperature

	EmitEvent       func(event.Event)
	RequestApproval func(tools.ApprovalRequest) tools.Approval
	BeforeTool      func(context.Context, event.ToolCall, tools.Action) error // an error rejects the call
	// AfterTool may be nil. Its file changes are included in the call's checkpoint.
	AfterTool afterToolFunc
	// OnLoop is called when a loop continues after the model was warned. It returns
	// a hint for the model, which may be empty, or an error that ends the turn.
	OnLoop func(description string) (hint string, err error)
	// DrainQueuedInput returns the user input entered since the previous call.
	DrainQueuedInput func() []string
	// OnFallbackSuccess, if not nil, permits a switch to the constrained protocol when
	// native calls keep failing. It is called if the turn then completes a change.
	OnFallbackSuccess func()
	// AddTests, if not nil, is offered a task whose intent is to write tests.
	AddTests Pipeline
}

type afterToolFunc = func(context.Context, event.ToolCall, tools.Action, tools.Result)

// IncompleteTurnError reports a turn that ended normally without completing its task.
type IncompleteTurnError struct {
	Reason string
	// HasReachedRequestLimit is true if the turn made MaxSteps requests.
	HasReachedRequestLimit bool
	newFailureCount        int // new check failures; 0 if the turn ended for another reason
}

func (e *IncompleteTurnError) Error() string { return e.Reason }

// turnState is the mutable state of one turn.
type turnState struct {
	*Agent
	turn       *session.Turn
	state      protocol.State
	totalUsage event.Usage
	logErr     error // the first error writing the session log

	directoryMemory directoryMemory

	predictedIntent protocol.Intent // the result of predictIntent or confirmQuestion; it restricts no call

	hasRequestedIntent bool // resolveIntent has sent its request
	hasPredictedIntent bool // predictIntent has run
	hasRunPipeline     bool
	hasFallenBack      bool // the turn switched from the native to the constrained protocol
	hasPermittedChange bool // a file changed while the intent was not a question

	searchState
	attemptState
}

// attemptState is the part of turnState that is reset for each attempt.
type attemptState struct {
	protocol          protocol.Protocol
	loopDetector      loopDetector
	temperature       float64
	checkedStepCount  int                  // the step count when the check last ran
	searchedStepCount int                  // the step count when a search last ran
	checkFailure      *IncompleteTurnError // set while the most recent check has new failures
	failedCheckCount  int
	verification      event.Verification // of the most recent check
	correctionCounts  map[string]int     // by retry prompt

	failedCallCount int    // consecutive malformed calls and failed edits
	lastEditError   string // the result of the latest edit that failed
	hasExecutedCall bool
	hasSeenFailures bool // a command printed failing tests
	hasRefusedCall  bool // the user or a hook refused a call
}

// Run executes prompt within turn, which the caller begins and ends, and appends
// to history. Completed steps stay committed even if it returns an error.
func (a *Agent) Run(ctx context.Context, turn *session.Turn, history *protocol.History, prompt, extraContext string) error {
	startTime := time.Now()
	r := &turnState{Agent: a, turn: turn, state: a.newProtocolState(a.TaskDetails+prompt, history)}
	a.Workspace.BeginTurn(prompt)
	contextText, err := r.gatherContext(ctx, strings.TrimSuffix(r.state.Task+"\n\n"+a.FailureLog, "\n\n"))
	if a.TaskDetails != "" {
		contextText += strings.TrimSpace(a.TaskDetails) + "\n\n"
	}
	if contextText += extraContext; contextText != "" {
		contextText += "Task: "
	}
	if err == nil {
		r.emitEvent(event.Event{Kind: event.KindPrompt, Text: prompt, Context: contextText, Model: a.Model.Name, Mode: a.Mode.Name})
		err = r.runAttempts(ctx)
	}
	if err == nil && r.hasFallenBack && r.state.StepCount > 0 {
		a.OnFallbackSuccess()
	}
	if err != nil && ctx.Err() == nil {
		r.reportSuspects()
	}
	endEvent := event.Event{Kind: event.KindTurnEnd, Paths: turn.ListChangedPaths(), Usage: r.totalUsage, DurationMillis: time.Since(startTime).Milliseconds()}
	endEvent.UncoveredPaths, endEvent.UnscannedPaths = turn.ListUncoveredPaths(), turn.ListUnscannedDirectories()
	if endEvent.Verification = r.getVerification(err); err != nil {
		endEvent.Failed, endEvent.Text = true, err.Error()
	}
	r.emitEvent(endEvent)
	if err != nil {
		return err
	}
	return r.logErr
}

func (a *Agent) newProtocolState(task string, history *protocol.History) protocol.State {
	return protocol.State{
		SystemPrompt: a.buildSystemPrompt(), Task: task, History: history,
		AllTools: a.Tools, AllowedTools: a.listAllowedTools(), CanChangeFiles: a.Mode.AllowsTool(tools.Tool{}),
		Workspace: a.Workspace, ReadFileText: a.readFileText,
	}
}

// runLoop requests completions and executes tool calls until a final answer is accepted.
func (r *turnState) runLoop(ctx context.Context) error {
	if isHandled, err := r.runPipeline(ctx, r.predictIntentAtStart(ctx)); isHandled {
		return err
	}
	for range r.MaxSteps {
		if err := errors.Join(ctx.Err(), r.logErr); err != nil {
			return err
		}
		r.appendDirectoryRules()
		r.applyQueuedInput()
		response, responseErr, err := r.requestCompletion(ctx)
		if err != nil {
			return err
		}
		r.state.Intent = cmp.Or(r.state.Intent, protocol.ParseIntent(response.RawContent))
		stepCount := r.state.StepCount
		if isHandled, err := r.runPipeline(ctx, r.findIntentForCalls(ctx, response.Calls)); isHandled {
			return err
		} else if r.state.StepCount != stepCount { // a search has fixed a part, so the response is out of date
			continue
		}
		done := false
		switch {
		case responseErr != nil:
			err = r.handleResponseError(*responseErr)
		case response.FollowUpPrompt != "":
			r.appendFeedback(response.FollowUpPrompt)
		case len(response.Calls) > 0:
			err = r.executeToolCalls(ctx, response)
		default:
			done, err = r.validateFinalAnswer(ctx, response)
		}
		if err != nil || done && !r.applyQueuedInput() {
			return err
		}
	}
	return &IncompleteTurnError{HasReachedRequestLimit: true, Reason: fmt.Sprintf("stopped at the limit of %d requests; continue with git mc --continue \"go on\", or raise --max-steps", r.MaxSteps)}
}

// executeToolCalls executes the calls of response in order, then handles a detected loop.
func (r *turnState) executeToolCalls(ctx context.Context, response protocol.ParsedResponse) error {
	description := ""
	for _, call := range response.Calls {
		if r.isConstrained() && call.Name == "delete_file" && r.resolveIntent(ctx) == protocol.IntentUnstated {
			call.Err = errDeletionWithoutIntent
		}
		outcome, err := r.executeToolCall(ctx, call, response.Text)
		if err != nil {
			return err
		}
		description = r.loopDetector.observeOutcome(&outcome)
		r.applyAdjustment(r.protocol.ObserveOutcome(outcome, description != ""))
	}
	if r.failedCallCount >= maxFailedNativeCalls && r.switchToConstrainedProtocol() || description == "" {
		return nil
	}
	return r.handleLoop(description)
}

// applyAdjustment makes the changes that the protocol requested after a call.
func (r *turnState) applyAdjustment(adjustment protocol.Adjustment) {
	if adjustment.Feedback != "" {
		r.appendFeedback(adjustment.Feedback)
	}
	if adjustment.ShouldRaiseTemperature {
		r.temperature = retryTemperature
	}
	if adjustment.ShouldResetHistory {
		r.emitEvent(event.Event{Kind: event.KindRetry})
	}
}

// handleLoop warns the model the first time a loop is detected, and calls OnLoop after that.
func (r *turnState) handleLoop(description string) error {
	r.emitEvent(event.Event{Kind: event.KindLoop, Text: description})
	warning := "You are in a loop: " + description + ". Do something different, or give your answer."
	if r.loopDetector.markWarned() {
		r.appendFeedback(warning)
		return nil
	}
	if r.failedCallCount > 0 && r.switchToConstrainedProtocol() {
		return nil
	}
	hint, err := r.OnLoop(description)
	if err != nil {
		return err
	}
	r.loopDetector = loopDetector{}
	if hint != "" {
		r.appendFeedback("The user says: " + hint)
		r.protocol.ResetRestrictions()
	}
	return nil
}

// applyQueuedInput forwards queued user input to the model and reports whether there was any.
func (r *turnState) applyQueuedInput() bool {
	inputs := r.DrainQueuedInput()
	for _, text := range inputs {
		r.appendFeedback("The user says: " + text)
		r.state.Task, r.loopDetector = r.state.Task+"\n"+text, loopDetector{}
		r.predictedIntent = protocol.IntentChange
		r.state.Intent, r.hasRequestedIntent = protocol.IntentUnstated, false // the input can change what the user asks for
		r.protocol.ResetRestrictions()
	}
	return len(inputs) > 0
}

func (r *turnState) appendFeedback(text string) {
	r.emitEvent(event.Event{Kind: event.KindFeedback, Text: text})
}

func (r *turnState) emitNotice(text string) {
	r.emitEvent(event.Event{Kind: event.KindNotice, Text: text})
}

// emitEvent is the only path by which an event reaches the history, the session log and the front end.
func (r *turnState) emitEvent(e event.Event) {
	e.Time = time.Now()
	r.state.History.AddEvent(e)
	if err := r.turn.RecordEvent(e); err != nil && r.logErr == nil {
		r.logErr = err
	}
	r.EmitEvent(e)
}
