package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/refactor"
	"miniclaude/tools/textedit"
)

const maxDiffBytes = 16 << 10

// fileUpdate is the new content of one file.
type fileUpdate struct {
	before           fileSnapshot
	oldText, newText string // decoded
	data             []byte // newText in the file's encoding
}

// newFileUpdate validates and encodes newText, the decoded content that replaces that of before.
func (w *Workspace) newFileUpdate(before fileSnapshot, newText string) (fileUpdate, error) {
	if err := before.checkWritable(); err != nil {
		return fileUpdate{}, err
	}
	update := fileUpdate{before: before, oldText: before.decodeText(), newText: newText}
	var err error
	switch update.data, err = w.encodeText(before, newText); {
	case err != nil:
		return fileUpdate{}, err
	case len(update.data) > MaxFileBytes:
		return fileUpdate{}, fmt.Errorf("%s would be over the limit of %d MB; write less", before.path, MaxFileBytes>>20)
	case secrets.HasMask(newText) && hasNewSecretMask(update.oldText, newText):
		return fileUpdate{}, errors.New("the text contains a secret's mask, not the secret; use edit_file on other lines, and leave that one as it is")
	}
	return update, nil
}

// planFileUpdate returns the Action that replaces the content of before with newText, fixes its imports,
// formats it and reports summary. modelText is the text that the model supplied.
func (w *Workspace) planFileUpdate(before fileSnapshot, newText, modelText, summary string) (Action, error) {
	oldText := before.decodeText()
	if err := checkPaginationMarkers(oldText, newText); err != nil {
		return Action{}, err
	}
	if fixed := w.FixImports(before.path, oldText, newText); fixed != newText {
		newText, summary = fixed, summary+"; updated the imports"
	}
	update, err := w.newFileUpdate(before, newText)
	if err != nil {
		return Action{}, err
	}
	return w.planUpdates([]fileUpdate{update}, modelText, summary)
}

// FixImports returns newText, a new version of a file's decoded text, with the imports that the change needs.
func (w *Workspace) FixImports(relativePath, oldText, newText string) string {
	return refactor.FixImports(relativePath, oldText, newText, func() []string { return w.readSiblingGoFiles(relativePath) })
}

// planUpdates returns the Action that formats and saves all of updates, or none.
func (w *Workspace) planUpdates(updates []fileUpdate, modelText, summary string) (Action, error) {
	action := Action{Target: updates[0].before.path, ModifiesWorkTree: true}
	for _, update := range updates {
		relativePath := update.before.path
		guarded, err := w.newGuardedAction("Write "+relativePath+"?", []string{relativePath}, update.oldText+"\n"+update.newText, func() string {
			return textedit.TruncateMiddle(gitops.FormatDiff(relativePath, update.before.data, update.data), maxDiffBytes/len(updates))
		})
		if err != nil {
			return Action{}, err
		}
		action.Paths, action.ContainsSecret = append(action.Paths, relativePath), action.ContainsSecret || guarded.ContainsSecret
		if action.ApprovalRequest != nil && guarded.ApprovalRequest != nil {
			action.ApprovalRequest.Title = "Write these files?"
			action.ApprovalRequest.Detail += "\n\n" + guarded.ApprovalRequest.Detail
		}
		action.ApprovalRequest = cmp.Or(action.ApprovalRequest, guarded.ApprovalRequest)
	}
	action.Run = func(ctx context.Context) Result {
		result := Result{Text: summary}
		if w.formatUpdates(ctx, updates) {
			result.Text += "; reformatted"
		}
		if err := w.saveUpdates(updates); err != nil {
			return newFailedResult(err)
		}
		for _, update := range updates {
			w.recordOriginalText(update.before.path, update.oldText)
			w.recordEdit(update.before, update.newText, modelText)
			if warning := w.formatSyntaxWarning(update.before.path, update.oldText, update.newText); warning != "" && !result.HasSyntaxError {
				result = Result{Text: result.Text + warning, HasSyntaxError: true, IsPrivate: w.hasPrivatePath(update.before.path)}
			}
		}
		return result
	}
	return action, nil
}

// saveUpdates saves each update. If one fails, it restores the files that it has saved, which must have existed.
func (w *Workspace) saveUpdates(updates []fileUpdate) error {
	for index, update := range updates {
		if err := w.saveFile(update.before, update.data); err != nil {
			for _, saved := range updates[:index] {
				current := saved.before
				current.data = saved.data
				err = errors.Join(err, w.saveFile(current, saved.before.data))
			}
			return err
		}
	}
	return nil
}

// readSiblingGoFiles returns the other Go files in the directory of relativePath.
func (w *Workspace) readSiblingGoFiles(relativePath string) (sources []string) {
	entries, _ := os.ReadDir(w.GetAbsolutePath(path.Dir(relativePath))) // a new directory has none
	for _, entry := range entries {
		if siblingPath := path.Join(path.Dir(relativePath), entry.Name()); siblingPath != relativePath && path.Ext(siblingPath) == ".go" {
			if f, err := w.loadFile(siblingPath); err == nil {
				sources = append(sources, f.decodeText())
			}
		}
	}
	return sources
}

// hasNewSecretMask reports whether newText contains a masked line that oldText lacks,
// which means that the model copied it from a stored transcript.
func hasNewSecretMask(oldText, newText string) bool {
	for line := range strings.Lines(newText) {
		if secrets.HasMask(line) && !strings.Contains(oldText, strings.TrimSpace(line)) {
			return true
		}
	}
	return false
}
