// Package mcp is a stdio client that exposes the tools of the MCP servers
// configured in git config or in an editor.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

// toolListTTL is how long a cached tool list is used without starting the server.
const toolListTTL = 24 * time.Hour

// Servers is the set of configured servers. It is not safe for concurrent use.
type Servers struct{ servers []*server }

// Program is a server that an editor has configured.
type Program struct {
	Name      string
	Argv, Env []string // Env has NAME=value entries
}

// New reads mc-server.<name>.command, .tools and .allow, and adds those of programs whose name has no command. It starts no process.
func New(repo *gitops.Repo, config gitops.Config, workspace *tools.Workspace, programs ...Program) *Servers {
	var servers Servers
	addServer := func(program Program, command string) {
		readToolNames := func(variable string) []string {
			return strings.Fields(strings.ReplaceAll(strings.Join(config.GetAllValues("mc-server."+program.Name+variable), " "), ",", " "))
		}
		if command != "" && !slices.ContainsFunc(servers.servers, func(other *server) bool { return other.name == program.Name }) {
			servers.servers = append(servers.servers, &server{
				repo: repo, workspace: workspace, name: program.Name, command: command, argv: program.Argv, env: program.Env,
				enabledTools: readToolNames(".tools"), allowedTools: readToolNames(".allow"),
			})
		}
	}
	for _, name := range config.ListSubsections("mc-server") {
		addServer(Program{Name: name}, config.GetValue("mc-server."+name+".command"))
	}
	for _, program := range programs {
		addServer(program, secrets.MaskText(strings.Join(program.Argv, " ")))
	}
	return &servers
}

// ListTools returns the enabled tools of every server. A server is started only if its
// tool list is not cached. The error is non-fatal: the returned tools are usable.
func (s *Servers) ListTools(ctx context.Context) ([]tools.Tool, error) {
	var availableTools []tools.Tool
	var serverErrors []error
	for _, server := range s.servers {
		status := server.getStatus(ctx, false)
		availableTools, serverErrors = append(availableTools, status.Tools...), append(serverErrors, status.Err)
	}
	return availableTools, errors.Join(serverErrors...)
}

// ServerStatus describes the tools of one server.
type ServerStatus struct {
	Name              string
	Tools             []tools.Tool // enabled by mc-server.<name>.tools
	DisabledToolNames []string     // all other tools of the server
	Err               error
}

// ProbeAll restarts each server and fetches its tool list, bypassing the cache.
func (s *Servers) ProbeAll(ctx context.Context) []ServerStatus {
	var statuses []ServerStatus
	for _, server := range s.servers {
		statuses = append(statuses, server.getStatus(ctx, true))
	}
	return statuses
}

// Close stops the running servers.
func (s *Servers) Close() {
	for _, server := range s.servers {
		server.stopProcess()
	}
}

type server struct {
	repo                       *gitops.Repo
	workspace                  *tools.Workspace
	name, command              string
	argv, env                  []string // set for a Program, whose command is only displayed
	enabledTools, allowedTools []string
	toolList                   toolList
	startupError               error // cached so that a failing server does not delay every turn
	connection                 *connection
}

// toolList is the cached form of a server's tools.
type toolList struct {
	Time  time.Time
	Tools []toolDefinition
}

type toolDefinition struct {
	Name, Description string
	Schema            json.RawMessage
}

func (s *server) getCacheKey() string {
	return "mcp\x00" + s.command
}

func (s *server) getStatus(ctx context.Context, forceRefresh bool) ServerStatus {
	if cached, ok := s.repo.ReadCache(s.getCacheKey()); ok && s.toolList.Time.IsZero() {
		_ = json.Unmarshal(cached, &s.toolList) // an undecodable cache entry is treated as expired
	}
	if forceRefresh || s.startupError == nil && time.Since(s.toolList.Time) > toolListTTL {
		s.stopProcess()
		if s.startupError = s.startProcess(ctx); ctx.Err() != nil {
			s.startupError = nil
		}
	}
	status := ServerStatus{Name: s.name}
	if s.startupError != nil {
		status.Err = fmt.Errorf("%w; check `git config mc-server.%s.command`", s.startupError, s.name)
		if s.argv != nil {
			status.Err = fmt.Errorf("%w; check its settings in the editor", s.startupError)
		}
		return status
	}
	unknownTools := slices.Clone(s.enabledTools)
	for _, tool := range s.toolList.Tools {
		unknownTools = slices.DeleteFunc(unknownTools, func(name string) bool { return name == tool.Name })
		if len(s.enabledTools) == 0 || slices.Contains(s.enabledTools, tool.Name) {
			status.Tools = append(status.Tools, s.buildTool(tool))
		} else {
			status.DisabledToolNames = append(status.DisabledToolNames, tool.Name)
		}
	}
	if len(unknownTools) > 0 {
		status.Err = fmt.Errorf("the MCP server %s has no tool %s; for mc-server.%[1]s.tools choose among: %[3]s",
			s.name, strings.Join(unknownTools, ", "), strings.Join(status.DisabledToolNames, ", "))
	}
	return status
}

// buildTool names the tool <server>__<tool>, which cannot collide with a built-in tool.
func (s *server) buildTool(definition toolDefinition) tools.Tool {
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, s.name+"__"+definition.Name)
	return tools.Tool{
		Name: name, Description: definition.Description, Schema: inlineReferences(definition.Schema),
		PlanCall: func(_ context.Context, arguments json.RawMessage) (tools.Action, error) {
			return tools.Action{
				Target: string(arguments), ModifiesWorkTree: true, ApprovalRequest: s.buildApprovalRequest(definition.Name, arguments),
				Run: func(ctx context.Context) (result tools.Result) {
					s.allowedTools = append(s.allowedTools, definition.Name)
					s.workspace.TrackModelChanges(func() { result = s.callTool(ctx, definition.Name, arguments) })
					result.Text = textedit.TruncateMiddle(result.Text, s.workspace.GetMaxResultBytes())
					return result
				},
			}, nil
		},
	}
}

func (s *server) buildApprovalRequest(tool string, arguments json.RawMessage) *tools.ApprovalRequest {
	request := &tools.ApprovalRequest{
		Title:  fmt.Sprintf("Let the model use %s of the MCP server %s?", tool, s.name),
		Detail: fmt.Sprintf("%s %s\nThe server is not sandboxed: %s", tool, arguments, s.command),
	}
	switch {
	case !s.repo.IsRepository():
		request.Title += " " + tools.NoUndoWarning
	case slices.Contains(s.allowedTools, tool):
		return nil
	default:
		request.AddToAllowlist = func() error { return s.repo.AddConfig("mc-server."+s.name+".allow", tool) }
	}
	return request
}
