package app

import (
	"cmp"
	"context"
	"errors"
	"time"

	"miniclaude/agent"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
	"miniclaude/gitops/session"
	"miniclaude/hooks"
	"miniclaude/modes/guided"
)

// tutorTurn is the state of one exchange between the learner and the tutor.
type tutorTurn struct {
	*Session
	turn      *session.Turn
	events    []event.Event
	recordErr error // first failure to write the event log
}

// runTutorExchange sends input to the tutor and emits its reply. The work tree
// lock is acquired only for this call, never while waiting for the learner.
func (s *Session) runTutorExchange(ctx context.Context, input string) (state guided.LessonState, err error) {
	err = s.runWithTurnLock(input, func(turn *session.Turn, events []event.Event) error {
		startTime := time.Now()
		t := &tutorTurn{Session: s, turn: turn, events: events}
		// Hook output is intended for the agent and must not be attributed to the learner, so it is discarded.
		s.runPromptHooks(ctx, input)
		result, err := t.generateReply(ctx, input)
		end := event.Event{Kind: event.KindTurnEnd, Mode: s.mode.Name, Paths: turn.ListChangedPaths(), DurationMillis: time.Since(startTime).Milliseconds()}
		if err != nil {
			end.Failed, end.Text = true, err.Error()
		} else {
			end.Usage, end.Context = agent.ConvertUsage(t.model, result.Usage), result.State.FormatJSON()
		}
		t.recordEvent(&end)
		end.Context = "" // the state has the hints that were not requested yet
		t.frontend.EmitEvent(end)
		state = guided.RestoreLessonState(t.events)
		return cmp.Or(err, t.recordErr)
	})
	if ctx.Err() == nil {
		s.runHook(ctx, hooks.Event{Name: hooks.EventTurnEnd, Prompt: input, Failed: err != nil})
	}
	return state, err
}

func (t *tutorTurn) generateReply(ctx context.Context, input string) (result guided.Result, err error) {
	lesson := guided.Lesson{
		Repo: t.repo, Model: t.model, State: guided.RestoreLessonState(t.events), Input: input,
		RunTests: func(ctx context.Context, focus string) (*guided.Evidence, error) {
			return t.runTests(ctx, focus, input == guided.CheckCommand)
		},
		OnRequest: func() {
			t.frontend.EmitEvent(event.Event{Kind: event.KindRequestSent, Time: time.Now(), Text: "the tutor is thinking"})
		},
	}
	if lesson.Material, err = guided.LoadMaterial(ctx, t.repo, lesson.State, input, t.model.ContextSize); err != nil {
		return result, err
	}
	t.recordAndEmitEvent(event.Event{Kind: event.KindPrompt, Text: input, Paths: lesson.Material.NamedPaths, Model: t.model.Name, Mode: t.mode.Name})
	startTime := time.Now()
	if result, err = guided.GenerateReply(ctx, lesson); err != nil {
		return result, err
	}
	if result.UsesMaterial && lesson.Material.Report != "" {
		t.EmitNotice(lesson.Material.Report)
	}
	if result.Withheld {
		t.recordAndEmitEvent(event.Event{Kind: event.KindNotice, Text: "the model's text did not pass the filter, and is withheld"})
	}
	reply := event.Event{Kind: event.KindResponse, Text: result.String(), Usage: agent.ConvertUsage(t.model, result.Usage), DurationMillis: time.Since(startTime).Milliseconds()}
	if result.IsModelQuestion {
		reply.Model = t.model.Name
	}
	t.recordEvent(&reply)
	if t.canPromptLearner() {
		reply.Text = result.Remark // the question is the menu's title
		t.frontend.ShowNotice("")
	}
	t.frontend.EmitEvent(reply)
	return result, nil
}

func (t *tutorTurn) recordEvent(e *event.Event) {
	e.Time = time.Now()
	t.events = append(t.events, *e)
	t.recordErr = cmp.Or(t.recordErr, t.turn.RecordEvent(*e))
}

func (t *tutorTurn) recordAndEmitEvent(e event.Event) {
	t.recordEvent(&e)
	t.frontend.EmitEvent(e)
}

// runTests runs the check, after approval, and localises its failures. A missing or
// declined check is an error only if the learner requested the run; otherwise the evidence is nil.
func (t *tutorTurn) runTests(ctx context.Context, focus string, isRequested bool) (*guided.Evidence, error) {
	if isRequested {
		t.check.ResetDecline()
	}
	runner, err := t.newVerifier(ctx).NewTestRunner(ctx)
	if !isRequested && (errors.Is(err, verify.ErrNoCheck) || errors.Is(err, verify.ErrDeclined)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var evidence *guided.Evidence
	err = runner.RunBatch(func() error {
		run, err := runner.RunTests(ctx, verify.RunOptions{Label: "running " + runner.GetCommand()})
		if err != nil {
			return err
		}
		checkEvent := runner.BuildCheckEvent(run)
		checkEvent.Text = secrets.MaskText(checkEvent.Text)
		if t.recordAndEmitEvent(checkEvent); run.Failed {
			t.frontend.EmitEvent(event.Event{Kind: event.KindRequestSent, Time: time.Now(), Text: "locating the fault"})
		}
		evidence, err = guided.GatherEvidence(ctx, runner, run, focus)
		return err
	})
	return evidence, err
}
