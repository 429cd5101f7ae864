package tools

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"miniclaude/tools/textedit"
)

type writeArguments struct{ Path, Content string }

func (w *Workspace) planWrite(_ context.Context, arguments writeArguments) (Action, error) {
	if strings.HasSuffix(arguments.Path, "/") {
		return Action{}, fmt.Errorf("%s is a directory path; pass a file path, and its parent directories are created", arguments.Path)
	}
	before, err := w.resolveAndLoadFile(arguments.Path)
	if err != nil {
		return Action{}, err
	}
	return w.planContentWrite(before, arguments.Content)
}

func (w *Workspace) planContentWrite(before fileSnapshot, content string) (Action, error) {
	oldText, verb := before.decodeText(), "created"
	if content = stripCodeFence(before.path, content); before.exists {
		verb = "wrote"
	}
	if oldText != "" { // the file's own line endings and BOM apply
		content = textedit.DecodeText([]byte(content))
	}
	if err := textedit.CheckPlaceholders(oldText, content); err != nil {
		return Action{}, err
	}
	var err error
	switch {
	case isDoubleEscaped(content) && !isDoubleEscaped(oldText):
		err = errDoubleEscaped
	case !before.exists:
		err = w.checkMisspelledPath(before.path)
	case len(before.data) > 0:
		err = w.checkOverwrite(before, content)
	}
	if err != nil {
		return w.rejectEdit(before.path, err)
	}
	if before.exists && content == oldText {
		return Action{Target: before.path, Run: func(context.Context) Result {
			return Result{Text: before.path + " already has exactly this content; nothing changed"}
		}}, nil
	}
	return w.planFileUpdate(before, content, content, fmt.Sprintf("%s %s (%s)", verb, before.path, english.Plural(textedit.CountLines(content), "line", "")))
}

// PlanTextUpdate returns the Action that changes the decoded text of a file from oldText, which is empty for
// a new file, to newText. It is for an edit that Go has computed; addedText is the part that the model wrote.
func (w *Workspace) PlanTextUpdate(relativePath, oldText, newText, addedText, summary string) (Action, error) {
	before, err := w.loadExpectedFile(relativePath, oldText)
	if err != nil {
		return Action{}, err
	}
	return w.planFileUpdate(before, newText, addedText, summary)
}

// EncodeTextUpdate returns the bytes of a file whose decoded text changes from oldText to newText. It writes nothing.
func (w *Workspace) EncodeTextUpdate(relativePath, oldText, newText string) ([]byte, error) {
	before, err := w.loadExpectedFile(relativePath, oldText)
	if err != nil {
		return nil, err
	}
	update, err := w.newFileUpdate(before, newText)
	return update.data, err
}

// loadExpectedFile loads a file whose decoded text must still be expectedText.
func (w *Workspace) loadExpectedFile(relativePath, expectedText string) (fileSnapshot, error) {
	f, err := w.resolveAndLoadFile(relativePath)
	if err == nil && f.decodeText() != expectedText {
		err = fmt.Errorf("%s changed in the meantime and was not written; repeat the task", f.path)
	}
	return f, err
}

// checkOverwrite returns an error if replacing f with content would lose text that the model has not seen or does not mean to delete.
func (w *Workspace) checkOverwrite(f fileSnapshot, content string) error {
	switch err := w.checkFileUnchanged(f); {
	case err != nil:
		return err
	case textedit.IsNotebook(f.path, f.decodeText()):
		return fmt.Errorf("%s is a notebook, whose outputs and metadata would be lost; change its cells with edit_file", f.path)
	case !w.isFullyKnown(f):
		return fmt.Errorf("%s exists and you have not read all of it; read it with read_file first, or change a part with edit_file", f.path)
	case strings.TrimSpace(content) != "" || strings.TrimSpace(f.decodeText()) == "":
		w.pendingEmptyPath = ""
		return w.checkDroppedDefinitions(f, content)
	case w.pendingEmptyPath != f.path:
		w.pendingEmptyPath = f.path
		return fmt.Errorf("nothing was written: content is empty, which would erase %s; pass the whole new content, or repeat this call only if the task is to empty the file", f.path)
	}
	return nil
}

// stripCodeFence removes a Markdown fence around the entire content, unless relativePath is a prose file.
func stripCodeFence(relativePath, content string) string {
	if slices.Contains([]string{"", ".md", ".mdx", ".markdown", ".rmd", ".qmd", ".txt"}, strings.ToLower(path.Ext(relativePath))) {
		return content
	}
	firstLine, body, _ := strings.Cut(strings.TrimSpace(content), "\n")
	body, hasClosingFence := strings.CutSuffix(body, "\n```")
	if !strings.HasPrefix(firstLine, "```") || !hasClosingFence || strings.Contains(body, "\n```") {
		return content
	}
	return body + "\n"
}
