// Package acp serves the Agent Client Protocol, through which editors run
// sessions. It reads and writes only the streams that it is given.
package acp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/cmd/internal/app"
)

// Options configures Serve.
type Options struct {
	Session app.Options // of every session; the client sets Directory
	Version string
	// RunCommand runs a git mc subcommand, given as one line, without a terminal.
	RunCommand func(ctx context.Context, environment *app.Environment, line string, output io.Writer) error
	// SanitizeText escapes the characters that could disguise a command in an approval request.
	SanitizeText func(string) string
}

// server implements sdk.Agent and sdk.AgentLoader. The SDK calls its methods concurrently.
type server struct {
	options       Options
	output        io.Writer
	getConnection func() *sdk.AgentSideConnection

	mutex       sync.Mutex
	sessions    map[sdk.SessionId]*clientSession
	unannounced map[sdk.SessionId]*clientSession // the client has not yet received their IDs
}

// Serve handles requests until input ends or ctx is cancelled. It then cancels the running turns and waits for them.
func Serve(ctx context.Context, input io.Reader, output io.Writer, options Options) {
	options.Session.Interactive, options.Session.DisableTutorMenu = true, true
	s := &server{options: options, output: output, sessions: map[sdk.SessionId]*clientSession{}, unannounced: map[sdk.SessionId]*clientSession{}}
	s.getConnection = sync.OnceValue(func() *sdk.AgentSideConnection { return sdk.NewAgentSideConnection(s, s, input) })
	connection := s.getConnection()
	connection.SetLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	select {
	case <-ctx.Done():
	case <-connection.Done():
	}
	s.mutex.Lock()
	sessions := s.sessions
	s.sessions = map[sdk.SessionId]*clientSession{}
	s.mutex.Unlock()
	for _, session := range sessions {
		session.closeSession()
	}
}

// Write sends one message. Clients drop the updates of a session whose ID they do not know, and the SDK
// has no hook after a response, so the response to session/new triggers the announcement of the commands here.
func (s *server) Write(message []byte) (int, error) {
	count, err := s.output.Write(message)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for id, session := range s.unannounced {
		if bytes.Contains(message, []byte(id)) {
			delete(s.unannounced, id)
			go session.announceCommands()
		}
	}
	return count, err
}

// Editors display an error's message but rarely its data, so the SDK's constructors, which use fixed messages, are not used.
func newInvalidParamsError(format string, args ...any) error {
	return sdk.NewRequestError(-32602, fmt.Sprintf(format, args...), nil)
}

func newInternalError(cause error) error { return sdk.NewRequestError(-32603, cause.Error(), nil) }

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "miniclaude", Title: new("Mini-claude"), Version: s.options.Version},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  sdk.PromptCapabilities{EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{List: &sdk.SessionListCapabilities{}, Close: &sdk.SessionCloseCapabilities{}},
		},
	}, nil
}

func validateDirectory(directory string) error {
	if info, err := os.Stat(directory); err != nil || !info.IsDir() || !filepath.IsAbs(directory) {
		return newInvalidParamsError("cwd is %q; pass the absolute path of an existing directory", directory)
	}
	return nil
}

// listStdioServers omits the servers on other transports, which Initialize does not advertise.
func listStdioServers(servers []sdk.McpServer) (programs []app.MCPServer) {
	for _, server := range servers {
		if stdio := server.Stdio; stdio != nil {
			program := app.MCPServer{Name: stdio.Name, Argv: append([]string{stdio.Command}, stdio.Args...)}
			for _, variable := range stdio.Env {
				program.Env = append(program.Env, variable.Name+"="+variable.Value)
			}
			programs = append(programs, program)
		}
	}
	return programs
}

func (s *server) NewSession(_ context.Context, request sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	if err := validateDirectory(request.Cwd); err != nil {
		return sdk.NewSessionResponse{}, err
	}
	options, frontend := s.options.Session, newFrontend(s.getConnection(), s.options.SanitizeText)
	options.Directory, options.MCPServers = request.Cwd, listStdioServers(request.McpServers)
	thread, err := app.OpenThread(options, frontend)
	if err != nil {
		return sdk.NewSessionResponse{}, newInternalError(err)
	}
	id := sdk.SessionId(thread.GetThreadID())
	frontend.bindSession(id, thread.GetRepo(), request.Cwd)
	session := newClientSession(thread, frontend, s.options, len(request.McpServers) > len(options.MCPServers))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sessions[id], s.unannounced[id] = session, session
	return sdk.NewSessionResponse{SessionId: id, Modes: buildModeState(thread.GetModeName())}, nil
}

func (s *server) LoadSession(_ context.Context, request sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	if err := validateDirectory(request.Cwd); err != nil {
		return sdk.LoadSessionResponse{}, err
	}
	options, frontend := s.options.Session, newFrontend(s.getConnection(), s.options.SanitizeText)
	options.Directory, options.MCPServers = request.Cwd, listStdioServers(request.McpServers)
	thread, events, err := app.LoadThread(options, frontend, string(request.SessionId))
	if err != nil {
		return sdk.LoadSessionResponse{}, newInvalidParamsError("%v", err)
	}
	frontend.bindSession(request.SessionId, thread.GetRepo(), request.Cwd)
	session := newClientSession(thread, frontend, s.options, len(request.McpServers) > len(options.MCPServers))
	response := sdk.LoadSessionResponse{Modes: buildModeState(thread.GetModeName())}
	frontend.replayEvents(events)
	session.announceCommands()
	s.replaceSession(request.SessionId, session)
	return response, nil
}

// replaceSession registers session, or no session if it is nil, and closes the previous one with that id.
func (s *server) replaceSession(id sdk.SessionId, session *clientSession) {
	s.mutex.Lock()
	previous := s.sessions[id]
	if delete(s.sessions, id); session != nil {
		s.sessions[id] = session
	}
	s.mutex.Unlock()
	if previous != nil {
		previous.closeSession()
	}
}

func (s *server) findSession(id sdk.SessionId) (*clientSession, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if session := s.sessions[id]; session != nil {
		return session, nil
	}
	return nil, newInvalidParamsError("session %q is not open; call session/new or session/load first", id)
}

func (s *server) ListSessions(_ context.Context, request sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	response := sdk.ListSessionsResponse{Sessions: []sdk.SessionInfo{}}
	directory, _ := os.Getwd() // validated below
	if request.Cwd != nil {
		directory = *request.Cwd
	}
	if err := validateDirectory(directory); err != nil {
		return response, err
	}
	environment := app.NewEnvironment(directory, newFrontend(s.getConnection(), s.options.SanitizeText))
	defer environment.Close()
	sessions, err := environment.ListStoredSessions()
	if err != nil {
		return response, newInternalError(err)
	}
	for _, stored := range sessions {
		response.Sessions = append(response.Sessions, sdk.SessionInfo{
			SessionId: sdk.SessionId(stored.ID), Cwd: directory, Title: &stored.Title, UpdatedAt: new(stored.Updated.Format(time.RFC3339)),
		})
	}
	return response, nil
}

func (s *server) CloseSession(_ context.Context, request sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s.replaceSession(request.SessionId, nil)
	return sdk.CloseSessionResponse{}, nil
}

func (s *server) Prompt(ctx context.Context, request sdk.PromptRequest) (sdk.PromptResponse, error) {
	session, err := s.findSession(request.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	stopReason, err := session.handlePrompt(ctx, request.Prompt)
	return sdk.PromptResponse{StopReason: stopReason}, err
}

func (s *server) SetSessionMode(_ context.Context, request sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	session, err := s.findSession(request.SessionId)
	if err == nil {
		err = session.selectMode(request.ModeId)
	}
	return sdk.SetSessionModeResponse{}, err
}

// Cancel has nothing to do: the SDK cancels the context of the running Prompt.
func (*server) Cancel(context.Context, sdk.CancelNotification) error { return nil }

// The remaining methods belong to capabilities that Initialize does not advertise.

func (*server) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, sdk.NewMethodNotFound("authenticate")
}

func (*server) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound("logout")
}

func (*server) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*server) ResumeSession(context.Context, sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return sdk.ResumeSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionResume)
}

func (*server) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	return sdk.SetSessionConfigOptionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}
