package app

import (
	"sync"

	"miniclaude/agent/llm"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

// Environment is the repository, configuration and model of one working
// directory. Each is initialised on first use, so that printing help opens none.
type Environment struct {
	frontend   Frontend
	openRepo   func() (*gitops.Repo, error)
	loadConfig func() (gitops.Config, error)
	closeRepo  func()

	endpoint, modelName string // take precedence over environment variables and git config
	enableReasoning     *bool  // takes precedence over mc.think
	cachedModel         *llm.Model

	shownEvents *[]event.Event // the queue of QueueShownOutput, which clones share
}

// NewEnvironment returns the Environment of directory. The caller must close it.
func NewEnvironment(directory string, frontend Frontend) *Environment {
	e := &Environment{frontend: frontend, closeRepo: func() {}, shownEvents: new([]event.Event)}
	e.loadConfig = sync.OnceValues(func() (gitops.Config, error) { return gitops.LoadConfig(directory) })
	e.openRepo = sync.OnceValues(func() (*gitops.Repo, error) {
		repo, err := gitops.Open(directory)
		if err == nil {
			e.closeRepo = repo.Close
		}
		return repo, err
	})
	return e
}

// Clone returns a copy that shares e's repository and configuration but has its
// own model selection. The caller must not close the copy.
func (e *Environment) Clone() *Environment {
	clone := *e
	return &clone
}

// Close releases the repository, if it was opened.
func (e *Environment) Close() { e.closeRepo() }

// OpenRepo returns the repository, opening it on the first call.
func (e *Environment) OpenRepo() (*gitops.Repo, error) { return e.openRepo() }

// LoadConfig returns the git configuration, reading it on the first call.
func (e *Environment) LoadConfig() (gitops.Config, error) { return e.loadConfig() }
