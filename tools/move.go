package tools

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/textedit"
)

type moveArguments struct{ From, To string }

func (w *Workspace) planMove(_ context.Context, arguments moveArguments) (Action, error) {
	source, err := w.loadFileOrPathOnly(arguments.From)
	if err != nil {
		return Action{}, err
	}
	if info, err := os.Stat(w.GetAbsolutePath(arguments.To)); strings.HasSuffix(arguments.To, "/") || err == nil && info.IsDir() {
		arguments.To = path.Join(arguments.To, path.Base(source.path))
	}
	destination, err := w.resolveDestination(source.path, arguments.To)
	if err != nil {
		return Action{}, err
	}
	if err := w.checkMoveDestination(source.path, destination); err != nil {
		return Action{}, err
	}
	title := "Move " + source.path + " to " + destination + "?"
	action, err := w.newGuardedAction(title, []string{source.path, destination}, textedit.DecodeText(source.data), func() string { return "" })
	if action.ApprovalRequest == nil && isCredentialPath(source.path, source.path) {
		action.ApprovalRequest = &ApprovalRequest{Title: title, Detail: source.path + " contains credentials. Under another name the model may read it without approval."}
	}
	action.Target = source.path + " -> " + destination
	action.Run = func(context.Context) Result {
		if err := w.checkMoveDestination(source.path, destination); err != nil {
			return newFailedResult(err)
		}
		err := w.runInRoot(destination, func(root *os.Root) error {
			if w.isSameEntry(source.path, destination) {
				return w.repo.RenameCase(source.path, destination)
			}
			if err := root.MkdirAll(path.Dir(destination), 0o777); err != nil {
				return err
			}
			return root.Rename(source.path, destination)
		})
		if err != nil {
			return newFailedResult(err)
		}
		if originalText, ok := w.originalTexts[source.path]; ok {
			w.originalTexts[destination] = originalText
		}
		delete(w.readStates, destination)
		if readState, ok := w.readStates[source.path]; ok {
			w.readStates[destination] = readState
			delete(w.readStates, source.path)
		}
		return Result{Text: "moved " + source.path + " to " + destination}
	}
	return action, err
}

// resolveDestination resolves inputPath. If the file system treats it as source, the result keeps the spelling of its file name.
func (w *Workspace) resolveDestination(source, inputPath string) (string, error) {
	destination, err := w.resolvePathNoFollow(inputPath)
	if err != nil || destination != source {
		return destination, err
	}
	destination, err = w.resolvePathAsSpelled(inputPath)
	return path.Join(path.Dir(source), path.Base(destination)), err
}

// isSameEntry reports whether destination is another spelling of source, on a file system that ignores case or normalisation.
func (w *Workspace) isSameEntry(source, destination string) bool {
	return source != destination && gitops.FoldPath(source) == gitops.FoldPath(destination) &&
		w.repo.GetDiskSpelling(source) == w.repo.GetDiskSpelling(destination)
}

// checkMoveDestination returns an error if destination exists and is not another spelling of source.
func (w *Workspace) checkMoveDestination(source, destination string) error {
	if !w.isExistingPath(destination) || w.isSameEntry(source, destination) {
		return nil // the rename reports any error other than ErrNotExist
	}
	return fmt.Errorf("%s exists already; choose another name, or delete it first", destination)
}
