package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"miniclaude/agent"
	"miniclaude/agent/protocol"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/hooks"
	"miniclaude/modes"
	"miniclaude/modes/testgen"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

const defaultMaxSteps = 50

// RunTurn runs the agent, or in guided mode the tutor, on one prompt.
func (s *Session) RunTurn(ctx context.Context, prompt string) error {
	return s.runTurnWithOptions(ctx, prompt, turnOptions{})
}

func (s *Session) runTurnWithOptions(ctx context.Context, prompt string, options turnOptions) error {
	if options.isPlan && s.mode.AllowsTool == nil {
		return errGuidedMode
	}
	if err := s.ConnectModel(ctx); err != nil {
		return err
	}
	if s.wasLastTurnPlan = options.isPlan; options.isPlan {
		defer func(mode agent.Mode) { s.mode = mode }(s.mode)
		s.mode = modes.NewPlanMode(s.mode)
	}
	prompt = s.ShortenLog(prompt)
	s.check.RequestApproval = func(command string, request tools.ApprovalRequest) tools.Approval {
		return s.requestCheckApproval(ctx, command, request)
	}
	if s.mode.AllowsTool == nil {
		return s.runLesson(ctx, prompt)
	}
	var changed []string
	err := s.runWithTurnLock(prompt, func(turn *session.Turn, events []event.Event) error {
		defer func() { changed = turn.ListChangedPaths() }()
		if len(events) > 0 && !s.hasRunSessionStart && !s.options.Interactive {
			s.EmitNotice(fmt.Sprintf("continuing session %s; --new starts a new conversation", s.stored.ID))
		}
		s.workspace.RestoreReadState(events)
		history, turnAgent := protocol.NewHistory(events), s.newAgent(ctx, turn)
		if turnAgent.IsRetry = options.isRetry; options.isRetry {
			discard := event.Event{Kind: event.KindDiscard, Time: time.Now()}
			if err := turn.RecordEvent(discard); err != nil {
				return err
			}
			history.AddEvent(discard)
			s.workspace.ClearReadState()
		}
		if err := s.addShownOutput(turn, turnAgent, history, prompt); err != nil {
			return err
		}
		hookOutput := s.runPromptHooks(ctx, prompt)
		return turnAgent.Run(ctx, turn, history, prompt, hookOutput)
	})
	if ctx.Err() == nil {
		s.runHook(ctx, hooks.Event{Name: hooks.EventTurnEnd, Prompt: prompt, Paths: changed, Failed: err != nil})
	}
	return err
}

func (s *Session) newAgent(ctx context.Context, turn *session.Turn) *agent.Agent {
	availableTools := s.workspace.ListTools()
	if s.mode.AllowsTool(tools.Tool{}) { // a read-only mode starts no MCP server
		mcpTools, err := s.mcpServers.ListTools(ctx)
		if availableTools = append(availableTools, mcpTools...); err != nil {
			s.EmitNotice(err.Error())
		}
	}
	newToolEvent := func(name string, call event.ToolCall, action tools.Action) hooks.Event {
		return hooks.Event{Name: name, Session: s.stored.ID, Mode: s.mode.Name, Tool: call.Name, Arguments: call.Arguments, Paths: action.Paths}
	}
	a := &agent.Agent{
		Model: s.model, UseConstrainedProtocol: s.toolCallSupport == agent.SupportWeak, Mode: s.mode, Memory: s.memory.Text,
		Repo: s.repo, Workspace: s.workspace, Tools: availableTools, Check: s.check,
		MaxSteps: cmp.Or(s.options.MaxSteps, defaultMaxSteps), MaxAttempts: s.options.Attempts, SearchTimeout: s.searchTimeout,
		AddTests: testgen.AddTests, EmitEvent: s.frontend.EmitEvent, DrainQueuedInput: s.frontend.DrainQueuedInput,
		RequestApproval: func(request tools.ApprovalRequest) tools.Approval { return s.requestApproval(ctx, request) },
		OnLoop:          func(pattern string) (string, error) { return s.promptForLoopAction(ctx, turn, pattern) },
		BeforeTool: func(ctx context.Context, call event.ToolCall, action tools.Action) error {
			_, err := s.hooks.Run(ctx, newToolEvent(hooks.EventBeforeTool, call, action))
			return err
		},
	}
	if s.config.GetValue("mc.toolCalling") != "native" {
		a.OnFallbackSuccess = s.storeConstrainedProtocol
	}
	s.workspace.RequestApproval = a.RequestApproval
	if s.hooks.HasCommands(hooks.EventAfterTool) {
		a.AfterTool = func(ctx context.Context, call event.ToolCall, action tools.Action, result tools.Result) {
			event := newToolEvent(hooks.EventAfterTool, call, action)
			event.Result, event.Failed = result.Text, result.Failed
			s.workspace.TrackModelChanges(func() { s.runHook(ctx, event) })
		}
	}
	return a
}

// storeConstrainedProtocol selects the constrained protocol for the model's later turns, in this process and in others.
func (s *Session) storeConstrainedProtocol() {
	s.toolCallSupport = agent.SupportWeak
	if err := agent.StoreToolCallSupport(s.model, agent.SupportWeak); err != nil {
		s.EmitNotice(fmt.Sprintf("cannot store the model's protocol: %v", err))
		return
	}
	s.EmitNotice(s.model.Name + " uses the constrained protocol from now on; to override that, run: git config mc.toolCalling native")
}

// runPromptHooks runs the hooks that precede a turn and returns their output.
func (s *Session) runPromptHooks(ctx context.Context, prompt string) (output string) {
	if !s.hasRunSessionStart {
		s.hasRunSessionStart, output = true, s.runHook(ctx, hooks.Event{Name: hooks.EventSessionStart})
	}
	return output + s.runHook(ctx, hooks.Event{Name: hooks.EventPrompt, Prompt: prompt})
}

// runHook returns a hook's output as a paragraph for the model. A failure only emits a notice.
func (s *Session) runHook(ctx context.Context, event hooks.Event) string {
	event.Session, event.Mode = s.stored.ID, s.mode.Name
	output, err := s.hooks.Run(ctx, event)
	if err != nil {
		s.EmitNotice(err.Error())
	}
	if err != nil || output == "" {
		return ""
	}
	return textedit.TruncateMiddle(output, s.workspace.GetMaxResultBytes()) + "\n\n"
}

// EmitNotice sends text to the front end as a notice event, without storing it.
func (s *Session) EmitNotice(text string) {
	s.frontend.EmitEvent(event.Event{Kind: event.KindNotice, Time: time.Now(), Text: text})
}

// requestApproval decides request by Options.AutoApprove or by prompting, and otherwise denies it.
func (s *Session) requestApproval(ctx context.Context, request tools.ApprovalRequest) tools.Approval {
	switch {
	case s.options.AutoApprove && request.ManualApprovalReason == "":
		return tools.Approval{IsApproved: true}
	case s.frontend.CanPrompt() && !s.options.AutoApprove:
		approval, err := s.frontend.RequestApproval(ctx, request)
		if err != nil {
			return tools.Approval{Reason: err.Error()}
		}
		return approval
	}
	reason := "there is no terminal to ask on, and --yes was not given"
	if request.ManualApprovalReason != "" {
		reason = request.ManualApprovalReason
	}
	s.EmitNotice(fmt.Sprintf("%s No: %s", request.Title, reason))
	return tools.Approval{Reason: reason}
}

// requestCheckApproval saves a manually approved command as mc.check, so that it prompts once per repository.
func (s *Session) requestCheckApproval(ctx context.Context, command string, request tools.ApprovalRequest) tools.Approval {
	approval := s.requestApproval(ctx, request)
	if approval.IsApproved && !s.options.AutoApprove && s.repo.IsRepository() {
		if err := s.repo.SetConfig("mc.check", command); err != nil {
			s.EmitNotice(fmt.Sprintf("cannot save mc.check: %v", err))
		}
	}
	return approval
}

func (s *Session) promptForLoopAction(ctx context.Context, turn *session.Turn, pattern string) (hint string, err error) {
	advice := `give a hint with git mc --continue "..."`
	if s.options.Interactive {
		advice = "give a hint in your next prompt"
	}
	loopErr := &agent.IncompleteTurnError{Reason: "stopped a loop (" + pattern + "); " + advice + ", or try a stronger model"}
	if !s.frontend.CanPrompt() || s.options.AutoApprove {
		return "", loopErr
	}
	const stop, proceed, giveHint, undo = "Stop", "Continue", "Give a hint", "Undo the turn"
	choices := []string{stop, proceed, giveHint, undo}
	index, err := s.frontend.SelectOption(ctx, "The model is in a loop", choices)
	switch {
	case err != nil || choices[index] == stop:
		return "", loopErr
	case choices[index] == giveHint:
		return s.frontend.ReadInput(ctx, "Your hint")
	case choices[index] == undo:
		return "", cmp.Or(turn.UndoSteps(), fmt.Errorf("stopped a loop (%s) and undid the turn", pattern))
	}
	return "", nil
}
