package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"miniclaude/tools/textedit"
)

type editArguments struct {
	Path string
	textedit.Edit
	Code string // a code block to merge, in place of OldText and NewText
}

// defineEditTool returns edit_file. It also accepts {path, code}, which the schema omits:
// the constrained protocol builds that call from a code block.
func (w *Workspace) defineEditTool() Tool {
	tool := defineTool("edit_file", "Replace old_text, copied from the file, with new_text.", "path old_text new_text replace_all!?", false, w.planEdit)
	planReplacement, planMerge := tool.PlanCall, defineTool(tool.Name, "", "path code", false, w.planMerge).PlanCall
	tool.PlanCall = func(ctx context.Context, raw json.RawMessage) (Action, error) {
		var arguments struct {
			Code    *string
			OldText *string `json:"old_text"`
		}
		if json.Unmarshal(raw, &arguments) == nil && arguments.Code != nil && arguments.OldText == nil {
			return planMerge(ctx, raw)
		}
		return planReplacement(ctx, raw)
	}
	return tool
}

func (w *Workspace) planEdit(_ context.Context, arguments editArguments) (Action, error) {
	before, err := w.resolveAndLoadFile(arguments.Path)
	if err != nil {
		return Action{}, err
	}
	if len(before.data) == 0 && strings.TrimSpace(arguments.OldText) == "" {
		return w.planContentWrite(before, arguments.NewText)
	}
	if !before.exists {
		return Action{}, w.newNotFoundError(before.path)
	}
	// A match, or the closest text of a failed match, would reveal the file's content.
	if isCredentialPath(arguments.Path, before.path) && !w.hasVisibleLines(before.path) {
		return w.planUnreadCredentialsEdit(before, arguments)
	}
	if err := w.checkFileUnchanged(before); err != nil {
		return Action{}, err
	}
	text, summary, err := applyEdit(before, arguments.Edit)
	if err != nil {
		return w.rejectEdit(before.path, fmt.Errorf("%s: %s", before.path, textedit.TruncateMiddle(err.Error(), w.GetMaxResultBytes())))
	}
	if err := w.checkRedefinition(before, text); err != nil {
		return w.rejectEdit(before.path, err)
	}
	return w.planFileUpdate(before, text, arguments.NewText, summary)
}

// applyEdit returns the decoded text of f with edit applied. In a notebook it edits the source of a cell,
// or else the JSON, which must stay valid.
func applyEdit(f fileSnapshot, edit textedit.Edit) (edited, summary string, err error) {
	text := f.decodeText()
	if !textedit.IsNotebook(f.path, text) {
		if edited, summary, err = textedit.ReplaceText(f.path, text, edit); err == nil && isEscapedEdit(f.path, text, edited, edit) {
			err = errDoubleEscaped
		}
		return edited, summary, err
	}
	edit.OldText, edit.NewText = removeCellHeaders(edit.OldText), removeCellHeaders(edit.NewText)
	isInCell := false
	edited, err = textedit.EditNotebookCells(text, func(sources string) (string, error) {
		isInCell = strings.Contains(sources, edit.OldText)
		sources, _, err := textedit.ReplaceText(f.path, sources, edit)
		return sources, err
	})
	if err != nil && !isInCell {
		if editedJSON, summary, jsonErr := textedit.ReplaceText(f.path, text, edit); jsonErr == nil && textedit.IsNotebook(f.path, editedJSON) {
			return editedJSON, summary, nil
		}
	}
	return edited, "edited the cells of " + f.path, err
}

// removeCellHeaders removes the lines with which read_file introduces the cells of a notebook.
func removeCellHeaders(text string) string {
	return regexp.MustCompile(`(?m)^# %% cell \d+ \[\w+\]\n`).ReplaceAllString(text, "")
}

// rejectEdit fails a call with err, which may quote the file.
func (w *Workspace) rejectEdit(relativePath string, err error) (Action, error) {
	if !w.hasPrivatePath(relativePath) {
		return Action{}, err
	}
	// Only a Result can be excluded from the transcript.
	return Action{Target: relativePath, Run: func(context.Context) Result {
		return Result{Text: err.Error(), Failed: true, IsPrivate: true}
	}}, nil
}

// planUnreadCredentialsEdit edits a credentials file that the model has no approval to read.
// It requires approval and never quotes the content.
func (w *Workspace) planUnreadCredentialsEdit(before fileSnapshot, arguments editArguments) (Action, error) {
	request := &ApprovalRequest{Title: "Edit " + before.path + "?", Detail: before.path + " contains credentials.\n\n-" + arguments.OldText + "\n+" + arguments.NewText}
	text, summary, err := applyEdit(before, arguments.Edit)
	if err != nil {
		return Action{Target: before.path, ApprovalRequest: request, Run: func(context.Context) Result {
			return newFailedResult(fmt.Errorf("%s was not changed; read it with read_file first", before.path))
		}}, nil
	}
	action, err := w.planFileUpdate(before, text, arguments.NewText, summary)
	if action.ApprovalRequest == nil {
		action.ApprovalRequest = request
	}
	return action, err
}
