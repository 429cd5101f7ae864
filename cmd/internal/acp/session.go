package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/cmd/internal/app"
)

const requestLimitWarning = `stopped at the limit of requests in one turn; send "go on" to continue`

// A clientSession is a session of the protocol. It runs one prompt at a time.
type clientSession struct {
	frontend *frontend
	options  Options
	// selectedMode takes effect at the next prompt, since the client can change it during a turn.
	selectedMode atomic.Pointer[string]
	lifetime     context.Context
	endLifetime  context.CancelFunc

	mutex              sync.Mutex // guards the fields below
	thread             *app.Thread
	shownWarnings      []string
	hasRemoteMCPServer bool // the client listed one that is not on stdio
}

func newClientSession(thread *app.Thread, frontend *frontend, options Options, hasRemoteMCPServer bool) *clientSession {
	s := &clientSession{thread: thread, frontend: frontend, options: options, hasRemoteMCPServer: hasRemoteMCPServer}
	s.lifetime, s.endLifetime = context.WithCancel(context.Background())
	return s
}

// closeSession cancels the running prompt and waits for it, so that its steps are stored.
func (s *clientSession) closeSession() {
	s.endLifetime()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.thread.Close()
}

func buildModeState(currentMode string) *sdk.SessionModeState {
	state := &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(currentMode)}
	for _, item := range app.ModeMenuItems {
		name, description, _ := strings.Cut(item, " ")
		state.AvailableModes = append(state.AvailableModes, sdk.SessionMode{Id: sdk.SessionModeId(name), Name: name, Description: new(strings.TrimSpace(description))})
	}
	return state
}

func (s *clientSession) selectMode(id sdk.SessionModeId) error {
	var names []string
	for _, mode := range buildModeState("").AvailableModes {
		names = append(names, mode.Name)
	}
	if !slices.Contains(names, string(id)) {
		return newInvalidParamsError("there is no mode %q; pass one of %s", id, strings.Join(names, ", "))
	}
	s.selectedMode.Store(new(string(id)))
	return nil
}

// handlePrompt runs a slash command or a turn. A turn that ran without completing its task is a message, not an error.
func (s *clientSession) handlePrompt(ctx context.Context, blocks []sdk.ContentBlock) (sdk.StopReason, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if ctx.Err() != nil || s.lifetime.Err() != nil {
		return sdk.StopReasonCancelled, nil
	}
	s.frontend.beginPrompt()
	defer s.frontend.endPrompt()
	err := s.runPrompt(ctx, blocks)
	_, isRequestError := errors.AsType[*sdk.RequestError](err)
	switch incomplete := app.AsIncompleteTurn(err); {
	case ctx.Err() != nil:
		return sdk.StopReasonCancelled, nil
	case err == nil || errors.Is(err, app.ErrCancelled):
	case incomplete != nil && incomplete.HasReachedRequestLimit:
		s.frontend.ShowWarning(requestLimitWarning)
		return sdk.StopReasonMaxTurnRequests, nil
	case incomplete != nil:
		s.frontend.ShowWarning(err.Error())
	case isRequestError:
		return "", err
	default:
		return "", newInternalError(err)
	}
	return sdk.StopReasonEndTurn, nil
}

func (s *clientSession) runPrompt(ctx context.Context, blocks []sdk.ContentBlock) error {
	if mode := s.selectedMode.Swap(nil); mode != nil && *mode != s.thread.GetModeName() {
		if err := s.thread.SwitchMode(*mode); err != nil {
			return err
		}
	}
	parts, err := parsePrompt(blocks)
	if err != nil {
		return err
	}
	if s.runSlashCommand(ctx, parts) {
		return nil
	}
	if err := s.prepareTurn(ctx); err != nil {
		return err
	}
	return s.thread.RunTurn(ctx, formatPrompt(s.thread.Session, parts))
}

// prepareTurn must precede each turn that sends requests.
func (s *clientSession) prepareTurn(ctx context.Context) error {
	if err := s.thread.ConnectModel(ctx); err != nil {
		return err
	}
	if err := s.thread.PrepareTurn(); err != nil {
		return err
	}
	s.showNewWarnings()
	return nil
}

// showNewWarnings displays each warning of the session's header once.
func (s *clientSession) showNewWarnings() {
	header := s.thread.BuildHeader()
	warnings := slices.Clone(header.Warnings)
	if s.hasRemoteMCPServer {
		warnings = append(warnings, "the editor's HTTP and SSE MCP servers are not used, since the only connection is to the inference server")
	}
	if s.shownWarnings == nil {
		s.shownWarnings = []string{}
		summary := "model " + header.Model + " on " + header.Server
		if header.Memory != "" {
			summary += "; memory " + header.Memory
		}
		s.frontend.ShowNotice(summary)
	}
	for _, warning := range warnings {
		if !slices.Contains(s.shownWarnings, warning) {
			s.shownWarnings = append(s.shownWarnings, warning)
			s.frontend.ShowWarning(warning)
		}
	}
}
