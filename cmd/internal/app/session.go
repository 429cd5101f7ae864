package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/agent/protocol"
	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/hooks"
	"miniclaude/modes"
	"miniclaude/tools"
	"miniclaude/tools/mcp"
)

// Options configures a Session. The zero value of a field selects its default.
type Options struct {
	Directory string // working directory; "" is that of the process
	Endpoint  string // overrides MC_ENDPOINT and mc.endpoint
	ModelName string // overrides MC_MODEL, the stored session's model and mc.model
	Mode      string // overrides the stored session's mode and mc.mode

	SessionID       string // resume this stored session
	ContinueLatest  bool   // resume the most recently used session
	NewConversation bool   // start with an empty history; the branch and its steps are kept

	AutoApprove bool // approve, without prompting, all requests that do not require manual approval
	MaxSteps    int  // maximum number of model requests per turn
	Attempts    int  // maximum number of independent attempts per turn

	Interactive      bool // the front end reads further prompts, so hints about --continue are omitted
	DisableTutorMenu bool // a guided turn ends after one exchange, even if the front end can prompt

	MCPServers []MCPServer // started in addition to those in git config

	conversationID string // of a Thread; stored in the event that starts the conversation
}

// MCPServer is an MCP server that a front end provides.
type MCPServer = mcp.Program

// Session is a stored session with its model, tools and front end. Its methods
// must not be called concurrently.
type Session struct {
	*Environment
	options            Options
	repo               *gitops.Repo
	config             gitops.Config
	stored             *session.Session
	mode               agent.Mode
	workspace          *tools.Workspace
	isSandboxed        bool
	mcpServers         *mcp.Servers
	hooks              hooks.Runner
	check              *verify.Check
	hasRunSessionStart bool // the session-start hook
	wasLastTurnPlan    bool
	operationWarning   string // the last one shown

	// Set by ConnectModel.
	model           *llm.Model
	searchTimeout   time.Duration
	toolCallSupport agent.ToolCallSupport
	memory          repomap.Memory
}

// OpenSession reads the settings and finds or creates the session in
// options.Directory. It does not contact the server. The caller must close the result.
func OpenSession(options Options, frontend Frontend) (*Session, error) {
	s := &Session{Environment: NewEnvironment(cmp.Or(options.Directory, "."), frontend), options: options}
	s.endpoint, s.modelName = options.Endpoint, options.ModelName
	if err := s.loadSettings(); err != nil {
		s.Environment.Close()
		return nil, err
	}
	if err := s.loadStoredSession(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) loadSettings() (err error) {
	go s.LoadConfig() //nolint:errcheck // prefetch; the error is checkEvent below
	if s.repo, err = s.OpenRepo(); err != nil {
		return err
	}
	if s.config, err = s.LoadConfig(); err != nil {
		return err
	}
	s.hooks = hooks.NewRunner(s.repo, s.config)
	if err := s.hooks.ValidateConfig(); err != nil {
		return NewUsageError("%v", err)
	}
	toolOptions, err := ParseToolOptions(s.config)
	if err != nil {
		return err
	}
	if s.searchTimeout, err = parseSearchTimeout(s.config); err != nil {
		return err
	}
	s.workspace, s.isSandboxed = tools.NewWorkspace(s.repo, toolOptions), toolOptions.Sandbox
	s.mcpServers = mcp.New(s.repo, s.config, s.workspace, s.options.MCPServers...)
	s.check = &verify.Check{Command: s.config.GetValue("mc.check")}
	return nil
}

func (s *Session) loadStoredSession() (err error) {
	if s.options.Mode != "" { // reject an invalid mode before resuming switches branches
		if err := s.setMode(s.options.Mode); err != nil {
			return err
		}
	}
	if s.stored, err = s.findSession(); err != nil {
		return err
	}
	storedMode := s.stored.Mode
	if s.options.NewConversation {
		storedMode = ""
	} else {
		s.InheritSessionModel(s.stored)
	}
	return s.setMode(cmp.Or(s.options.Mode, storedMode, s.config.GetValue("mc.mode"), modes.Auto.Name))
}

func (s *Session) findSession() (found *session.Session, err error) {
	notices, err := session.RecoverJournal(s.repo)
	if err != nil {
		return nil, err
	}
	for _, text := range notices {
		s.EmitNotice(text)
	}
	switch {
	case !s.repo.IsRepository() && s.options.SessionID == "" && !s.options.ContinueLatest:
		return session.New(s.repo), nil
	case s.options.SessionID != "":
		found, err = session.FindSession(s.repo, s.options.SessionID)
	case s.options.ContinueLatest:
		if found, err = session.FindLatest(s.repo); err == nil && found == nil {
			err = errors.New(`there is no session to continue; start one with git mc "task"`)
		}
	default:
		if found, err = session.FindCurrent(s.repo); err == nil && found == nil {
			found = session.New(s.repo)
		}
		return found, err
	}
	if err != nil {
		return nil, err
	}
	return found, found.ResumeSession()
}

// Close stops the MCP servers and releases the repository.
func (s *Session) Close() {
	s.mcpServers.Close()
	s.Environment.Close()
}

// GetRepo returns the session's repository.
func (s *Session) GetRepo() *gitops.Repo { return s.repo }

// GetID returns the ID of the stored session.
func (s *Session) GetID() string { return s.stored.ID }

// GetModel returns the model, or nil before ConnectModel has succeeded.
func (s *Session) GetModel() *llm.Model { return s.model }

// ReadEvents returns the stored events, or none if the next turn starts a new conversation.
func (s *Session) ReadEvents() ([]event.Event, error) {
	if s.options.NewConversation {
		return nil, nil
	}
	return s.stored.LoadEvents()
}

// SwitchModel connects to the named model. On error the current model stays selected.
func (s *Session) SwitchModel(ctx context.Context, name string) error {
	previousName, previousModel := s.modelName, s.cachedModel
	s.SetModelName(name)
	err := s.ConnectModel(ctx)
	if err != nil {
		s.modelName, s.cachedModel = previousName, previousModel
	}
	return err
}

// ConnectModel opens the model and determines its tool-calling support. Subsequent
// calls only reload the memory file.
func (s *Session) ConnectModel(ctx context.Context) error { return s.openAndProbeModel(ctx, true) }

// ConnectModelWithoutProbe is ConnectModel, except that it neither prompts for a model nor probes one.
func (s *Session) ConnectModelWithoutProbe(ctx context.Context) error {
	return s.openAndProbeModel(ctx, false)
}

func (s *Session) openAndProbeModel(ctx context.Context, canBlock bool) error {
	s.reportOperationInProgress()
	if s.isSandboxed {
		go s.workspace.CheckSandboxSupport() //nolint:errcheck // prefetch; BuildHeader checks the error
	}
	model, err := s.OpenModel(ctx, canBlock && s.frontend.CanPrompt())
	if err != nil {
		return err
	}
	support := s.toolCallSupport
	if model != s.model || support == agent.SupportUntested {
		if support, err = s.ResolveToolCallSupport(ctx, model, canBlock && s.mode.AllowsTool != nil); err != nil {
			return err
		}
	}
	s.model, s.toolCallSupport = model, support
	s.workspace.SetContextSize(model.ContextSize)
	s.memory, err = repomap.LoadMemory(s.repo, repomap.GetMemoryTokenBudget(model.ContextSize))
	return err
}

// Header describes the configuration of the next turn. Unknown fields are empty.
type Header struct {
	Model, Size, Server, Mode, Memory, Branch string
	Warnings                                  []string
}

// BuildHeader returns the current Header. Before ConnectModel it has no model.
func (s *Session) BuildHeader() Header {
	header := Header{Mode: s.mode.Name, Memory: s.memory.Name, Warnings: s.memory.Warnings}
	warn := func(text string) { header.Warnings = append(header.Warnings, text) }
	if s.memory.IsTruncated {
		header.Memory += " (truncated to a quarter of the context)"
	}
	if !s.repo.IsRepository() {
		warn("this is not a git repository, so undo cannot be guaranteed and every change requires approval")
	} else if head, err := s.repo.ReadHead(); err == nil {
		header.Branch = cmp.Or(strings.TrimPrefix(head.Branch, gitops.BranchRefPrefix), "(detached)")
	}
	if s.model == nil {
		return header
	}
	header.Model, header.Server = s.model.Name, s.model.Server.String()
	header.Size = strings.Join(strings.Fields(fmt.Sprintf("%s %s %dk context", s.model.ParameterSize, s.model.Quantisation, s.model.ContextSize/1024)), " ")
	if s.model.Server.IsRemote() {
		warn(FormatRemoteWarning(s.model.Server))
	}
	if s.toolCallSupport == agent.SupportWeak && s.config.GetValue("mc.toolCalling") != "constrained" && s.mode.AllowsTool != nil {
		warn("weak tool calling: " + WeakToolCallingAdvice)
	}
	if !s.isSandboxed {
		warn("commands are not sandboxed (mc.sandbox is off)")
	} else if err := s.workspace.CheckSandboxSupport(); err != nil {
		warn(fmt.Sprintf("commands cannot be sandboxed here, so each one requires approval: %v", err))
	}
	return header
}

// ResetConversation makes the next turn start with an empty history.
func (s *Session) ResetConversation() {
	s.options.NewConversation, *s.shownEvents = true, nil
	loadFindings(s.repo).markDelivered(s.repo)
}

// CompactHistory replaces the conversation history with its summary, the last prompt and its answer.
func (s *Session) CompactHistory(ctx context.Context) error {
	if err := s.ConnectModel(ctx); err != nil {
		return err
	}
	return s.runWithTurnLock("/compact", func(turn *session.Turn, events []event.Event) error {
		summary := protocol.NewHistory(events).BuildSummary(s.model.ContextSize / 8)
		if summary.Text == "" {
			return errors.New("there is nothing to summarise yet")
		}
		summary.Time = time.Now()
		s.workspace.ClearReadState()
		s.frontend.EmitEvent(summary)
		return turn.RecordEvent(summary)
	})
}

// runWithTurnLock acquires the work tree lock, reloads the session's events and passes them to body.
func (s *Session) runWithTurnLock(prompt string, body func(*session.Turn, []event.Event) error) (err error) {
	turn, err := s.stored.BeginTurn(prompt, s.model.Name, s.mode.Name)
	if err != nil {
		return err
	}
	defer func() {
		endErr := turn.EndTurn()
		err = cmp.Or(err, endErr)
	}()
	for _, text := range s.stored.Notices {
		s.EmitNotice(text)
	}
	s.stored.Notices = nil
	if s.options.NewConversation {
		s.options.NewConversation = false
		s.workspace.ClearReadState()
		if err := turn.RecordEvent(event.Event{Kind: event.KindNewConversation, Time: time.Now(), Text: s.options.conversationID}); err != nil {
			return err
		}
		return body(turn, nil)
	}
	events, err := s.stored.LoadEvents()
	if err != nil {
		return err
	}
	return body(turn, events)
}
