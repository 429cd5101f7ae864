package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/textedit"
)

// NoUndoWarning is the reason that every change in a non-repository directory requires approval.
const NoUndoWarning = "This directory is not a git repository, so this cannot be undone."

// newGuardedAction creates the Action for a change to paths. It requires approval if the change is not
// committed, affects git's hooks or config, or checkpointText, the content to be stored, has a new secret.
func (w *Workspace) newGuardedAction(title string, paths []string, checkpointText string, formatDetail func() string) (Action, error) {
	action := Action{ModifiesWorkTree: true, Paths: paths}
	var reasons []string
	isCheckpointed := false
	if !w.repo.IsRepository() {
		reasons, paths = []string{NoUndoWarning}, nil
	}
	for _, relativePath := range paths {
		reason, err := w.repo.GetExclusionReason(relativePath)
		if err != nil {
			return Action{}, err
		}
		if isCheckpointed = reason == ""; !isCheckpointed {
			consequence := "is not committed; undo restores a private backup"
			if info, err := os.Lstat(w.GetAbsolutePath(relativePath)); err == nil && info.Size() > gitops.MaxBackupFileSize {
				consequence = "cannot be undone"
			}
			reasons = append(reasons, fmt.Sprintf("%s %s, so this %s.", relativePath, reason, consequence))
		}
		if w.isHookOrConfigPath(relativePath) {
			reasons = append(reasons, "Git runs "+relativePath+" as a hook, or takes its settings from it.")
		}
	}
	if isCheckpointed { // refers to the last path, the destination of checkpointText
		if kind := w.findNewSecret(paths[0], checkpointText); kind != "" {
			action.ContainsSecret = true
			reasons = append(reasons, fmt.Sprintf("This puts a secret (%s) into git history.", kind))
		}
	}
	if len(reasons) > 0 {
		action.ApprovalRequest = &ApprovalRequest{Title: title, Detail: strings.TrimSpace(strings.Join(reasons, "\n") + "\n\n" + formatDetail())}
	}
	return action, nil
}

// findNewSecret returns the kind of the first secret in text that the file at HEAD does not contain, or "".
func (w *Workspace) findNewSecret(relativePath, text string) string {
	matches := secrets.FindMatches(text)
	if len(matches) == 0 {
		return ""
	}
	blob, _ := w.repo.ReadBlob("HEAD:" + relativePath) // a new file has no blob
	committed := textedit.DecodeText(blob)
	for _, match := range matches {
		if !strings.Contains(committed, text[match.Start:match.End]) {
			return match.Kind
		}
	}
	return ""
}

func (w *Workspace) isHookOrConfigPath(relativePath string) bool {
	absolutePath := strings.ToLower(w.GetAbsolutePath(relativePath)) // some file systems ignore case
	return slices.ContainsFunc(w.getHookAndConfigPaths(), func(protectedPath string) bool {
		protectedPath = strings.ToLower(protectedPath)
		return absolutePath == protectedPath || strings.HasPrefix(absolutePath, protectedPath+string(filepath.Separator))
	})
}
