package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"miniclaude/tools/refactor"
)

type deleteArguments struct {
	Path   string
	Symbol *string // nil deletes the file
}

// planDefinitionDelete removes one definition, with its decorators and comments, from a file.
func (w *Workspace) planDefinitionDelete(inputPath, symbol string) (Action, error) {
	before, err := w.resolveAndLoadFile(inputPath)
	switch {
	case err != nil:
		return Action{}, err
	case !before.exists:
		return Action{}, w.newNotFoundError(before.path)
	case symbol == "":
		return Action{}, errors.New("symbol is empty; pass a name such as Dog.bark, or omit symbol to delete the whole file")
	}
	if err := w.checkEditable(inputPath, before); err != nil {
		return Action{}, err
	}
	text, err := refactor.DeleteDefinition(before.path, before.decodeText(), symbol)
	if err != nil {
		return w.rejectEdit(before.path, err)
	}
	return w.planFileUpdate(before, text, "", "deleted "+symbol+" from "+before.path)
}

func (w *Workspace) planDelete(_ context.Context, arguments deleteArguments) (Action, error) {
	if arguments.Symbol != nil {
		return w.planDefinitionDelete(arguments.Path, strings.TrimSpace(*arguments.Symbol))
	}
	f, err := w.loadFileOrPathOnly(arguments.Path)
	if err != nil {
		return Action{}, err
	}
	if err := cmp.Or(f.checkWritable(), w.checkFileUnchanged(f)); err != nil {
		return Action{}, err
	}
	action, err := w.newGuardedAction("Delete "+f.path+"?", []string{f.path}, f.decodeText(), func() string { return "" })
	action.Target = f.path
	action.Run = func(context.Context) Result {
		if err := w.runInRoot(f.path, func(root *os.Root) error { return root.Remove(f.path) }); err != nil {
			return newFailedResult(err)
		}
		delete(w.readStates, f.path)
		return Result{Text: "deleted " + f.path}
	}
	return action, err
}

// loadFileOrPathOnly resolves a file or symlink to delete or move. The snapshot has no data
// for a symlink or a file larger than MaxFileBytes.
func (w *Workspace) loadFileOrPathOnly(inputPath string) (fileSnapshot, error) {
	relativePath, err := w.resolvePathNoFollow(inputPath)
	if err != nil {
		return fileSnapshot{}, err
	}
	info, err := os.Lstat(w.GetAbsolutePath(relativePath))
	switch {
	case err != nil:
		return fileSnapshot{}, w.wrapFileError(relativePath, err)
	case info.IsDir():
		return fileSnapshot{}, fmt.Errorf("%s is a directory; pass each file in it, or use run_command", relativePath)
	case info.Mode()&os.ModeSymlink != 0 || info.Size() > MaxFileBytes:
		return fileSnapshot{path: relativePath}, nil
	}
	return w.loadFile(relativePath)
}
