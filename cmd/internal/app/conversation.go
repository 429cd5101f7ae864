package app

import (
	"context"
	"errors"
	"slices"

	"github.com/dustin/go-humanize/english"

	"miniclaude/agent"
	"miniclaude/agent/protocol"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/modes"
)

// turnOptions distinguishes the turns of RunPlanTurn and RetryTurn from that of RunTurn.
type turnOptions struct {
	isPlan  bool // only read-only tools are offered
	isRetry bool // the previous turn is removed from the conversation
}

var errGuidedMode = errors.New("that command is not available in guided mode; switch with /mode auto")

// RunPlanTurn is RunTurn with the read-only tools and a system prompt that requests a plan.
func (s *Session) RunPlanTurn(ctx context.Context, prompt string) error {
	return s.runTurnWithOptions(ctx, prompt, turnOptions{isPlan: true})
}

// RetryTurn undoes the steps of the last turn, removes that turn from the conversation and sends its prompt again.
func (s *Session) RetryTurn(ctx context.Context) error {
	if s.mode.Name == modes.Guided.Name {
		return errGuidedMode
	}
	events, err := s.ReadEvents()
	if err != nil {
		return err
	}
	prompt, exists := protocol.NewHistory(events).FindLastEvent(event.KindPrompt)
	if !exists {
		return errors.New("there is no prompt to send again; type one first")
	}
	if err := s.undoLastTurn(events); err != nil {
		return err
	}
	return s.runTurnWithOptions(ctx, prompt.Text, turnOptions{isPlan: s.wasLastTurnPlan, isRetry: true})
}

// undoLastTurn undoes those steps of the last turn in events that are still on the working branch.
func (s *Session) undoLastTurn(events []event.Event) error {
	var commits []string
	for _, e := range events {
		switch e.Kind {
		case event.KindPrompt, event.KindLand:
			commits = nil
		case event.KindStep:
			commits = append(commits, e.Commit)
		}
	}
	if commits == nil || !s.repo.IsRepository() {
		return nil
	}
	stored, err := session.FindSession(s.repo, s.stored.ID)
	if err != nil {
		return err
	}
	steps, err := stored.LoadSteps(nil)
	index := slices.IndexFunc(steps, func(step session.Step) bool { return slices.Contains(commits, step.Commit.String()) })
	if err != nil || index < 0 {
		return err
	}
	if slices.ContainsFunc(steps, func(step session.Step) bool { return step.Turn > steps[index].Turn }) {
		return errors.New("there are steps after those of the last answer; undo them with /undo, then /retry")
	}
	defer s.showSessionNotices(stored)
	result, err := stored.UndoSteps(session.Selection{Turn: true})
	if err == nil {
		s.EmitNotice("undid " + english.Plural(len(result.Steps), "step", "") + " of the rejected answer")
	}
	return err
}

// ReadLastAnswer returns the text of the latest response in the conversation.
func (s *Session) ReadLastAnswer() (string, error) {
	events, err := s.ReadEvents()
	if err != nil {
		return "", err
	}
	answer, exists := protocol.NewHistory(events).FindLastAnswer()
	if !exists {
		return "", errors.New("there is no answer in this conversation yet")
	}
	return answer.Text, nil
}

// MeasureContext estimates the tokens that the next request uses before its prompt, by part.
func (s *Session) MeasureContext(ctx context.Context) ([]agent.ContextPart, error) {
	if s.mode.Name == modes.Guided.Name {
		return nil, errGuidedMode
	}
	if err := s.ConnectModel(ctx); err != nil {
		return nil, err
	}
	events, err := s.ReadEvents()
	if err != nil {
		return nil, err
	}
	history := protocol.NewHistory(append(events, s.limitShownEvents(*s.shownEvents)...))
	return s.newAgent(ctx, nil).MeasureContext(history), nil
}

// SetReasoning overrides mc.think for later requests.
func (s *Session) SetReasoning(isEnabled bool) {
	s.enableReasoning = &isEnabled
	if s.cachedModel == nil {
		return
	}
	isConnected := s.model == s.cachedModel
	if s.cachedModel = s.cachedModel.WithReasoning(isEnabled); isConnected {
		s.model = s.cachedModel
	}
}
