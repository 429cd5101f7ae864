package tools

import (
	"sync"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/tools/sandbox"
)

const (
	defaultContextSize    = 16384
	defaultCommandTimeout = 5 * time.Minute
)

// Options configures a Workspace.
type Options struct {
	ContextSize    int           // the model's context size in tokens; the result size limit scales with it
	CommandTimeout time.Duration // 0: five minutes
	Sandbox        bool          // run commands in the sandbox
	Allowlist      []string      // the values of mc.allow
}

// Workspace is a work tree with the read state of one conversation. It is not safe for concurrent use.
type Workspace struct {
	// RequestApproval asks the user whether the project's formatter may run. If it is nil, only an allowlisted one does.
	RequestApproval func(ApprovalRequest) Approval

	repo         *gitops.Repo
	options      Options
	readStates   map[string]fileReadState
	storedEvents []event.Event

	taskText         string            // the request of the current turn
	originalTexts    map[string]string // by path, the text before the current turn changed the file
	pendingEmptyPath string            // the file that write_file last refused to empty; a repeated call confirms it

	formatterApprovals map[string]bool // by command

	// These are computed lazily, since each starts a subprocess.
	checkSandbox   func() error
	protectedPaths protectedPaths
	submodules     submoduleList
}

// NewWorkspace starts no process and reads no file.
func NewWorkspace(repo *gitops.Repo, options Options) *Workspace {
	if options.CommandTimeout <= 0 {
		options.CommandTimeout = defaultCommandTimeout
	}
	w := &Workspace{repo: repo, options: options, readStates: map[string]fileReadState{}, originalTexts: map[string]string{}, formatterApprovals: map[string]bool{}}
	w.SetContextSize(options.ContextSize)
	w.checkSandbox = sync.OnceValue(sandbox.CheckSupport)
	return w
}

// SetContextSize scales later results to a context size of tokens.
func (w *Workspace) SetContextSize(tokens int) {
	if tokens <= 0 {
		tokens = defaultContextSize
	}
	w.options.ContextSize = tokens
}

// GetMaxResultBytes returns the result size limit: about 25% of the context, at three bytes per token.
func (w *Workspace) GetMaxResultBytes() int {
	return min(max(w.options.ContextSize*3/4, 1024), 48<<10)
}

// GetCommandTimeout returns the timeout of a command or MCP call.
func (w *Workspace) GetCommandTimeout() time.Duration {
	return w.options.CommandTimeout
}

// CheckSandboxSupport returns an error if this system cannot sandbox commands.
func (w *Workspace) CheckSandboxSupport() error {
	return w.checkSandbox()
}
