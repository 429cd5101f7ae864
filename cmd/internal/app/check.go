package app

import (
	"context"
	"errors"
	"time"

	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
	"miniclaude/tools"
)

// RunCheck runs the check command once on the work tree as it is, streams its output, and emits and returns
// the check event. It needs no model, and stores nothing. A failing check is reported in the event, not as an error.
func (s *Session) RunCheck(ctx context.Context) (event.Event, error) {
	checkEvent, err := s.executeCheck(ctx)
	if err == nil {
		s.frontend.EmitEvent(checkEvent)
	}
	return checkEvent, err
}

// executeCheck is RunCheck, except that it does not emit the check event.
func (s *Session) executeCheck(ctx context.Context) (event.Event, error) {
	command := s.check.ResolveCommand(s.repo)
	if command == "" {
		return event.Event{}, errors.New("no check command was found; set one with git config mc.check COMMAND")
	}
	checkEvent, err := s.newVerifier(ctx).RunCheck(ctx, command)
	checkEvent.Time, checkEvent.Text = time.Now(), secrets.MaskText(checkEvent.Text)
	return checkEvent, err
}

// newVerifier returns a Verifier that prompts through the front end and makes no step.
func (s *Session) newVerifier(ctx context.Context) *verify.Verifier {
	s.check.RequestApproval = func(command string, request tools.ApprovalRequest) tools.Approval {
		return s.requestCheckApproval(ctx, command, request)
	}
	return &verify.Verifier{
		Check: s.check, Repo: s.repo, Workspace: s.workspace,
		EmitEvent:       func(e event.Event) { e.Time = time.Now(); s.frontend.EmitEvent(e) },
		RequestApproval: func(request tools.ApprovalRequest) tools.Approval { return s.requestApproval(ctx, request) },
	}
}
