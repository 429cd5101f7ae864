package tools

import "miniclaude/gitops"

// ForCheckout returns a Workspace with the same options for the scratch checkout repo.
func (w *Workspace) ForCheckout(repo *gitops.Repo) *Workspace {
	workspace := NewWorkspace(repo, w.options)
	workspace.checkSandbox = w.checkSandbox
	return workspace
}
