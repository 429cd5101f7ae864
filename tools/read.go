package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/textedit"
)

type readArguments struct {
	Path, Symbol  string
	Offset, Limit json.Number // json.Number also accepts a numeric string
}

func (w *Workspace) planRead(_ context.Context, arguments readArguments) (Action, error) {
	var lines excerpt.Range
	if !w.isExistingPath(arguments.Path) { // models copy path:line from stack traces
		arguments.Path, lines, _ = excerpt.SplitLocation(strings.TrimSpace(arguments.Path))
	}
	f, err := w.resolveAndLoadFile(arguments.Path)
	if err != nil {
		return Action{}, err
	}
	if !f.exists {
		return Action{}, w.newNotFoundError(f.path)
	}
	if lines.Last < lines.First {
		return Action{}, fmt.Errorf("the range %s ends before it starts; pass offset and limit", lines)
	}
	action := Action{Target: f.path}
	if isCredentialPath(arguments.Path, f.path) {
		action.ApprovalRequest = &ApprovalRequest{Title: "Let the model read " + f.path + "?", Detail: f.path + " contains credentials. Its text will not be stored."}
	}
	action.Run = func(context.Context) Result {
		text, err := w.readRequestedPart(f, arguments, lines)
		if err != nil {
			return newFailedResult(err)
		}
		return Result{Text: text, IsPrivate: w.hasPrivatePath(f.path) || action.ApprovalRequest != nil}
	}
	return action, nil
}

// readRequestedPart returns the part of f that arguments select. lines is the suffix of their path, or zero.
func (w *Workspace) readRequestedPart(f fileSnapshot, arguments readArguments, lines excerpt.Range) (string, error) {
	offset, _ := arguments.Offset.Float64() // absent is 0
	limit, _ := arguments.Limit.Float64()
	switch symbol := strings.TrimSpace(arguments.Symbol); {
	case symbol != "":
		return w.readSymbol(f, symbol)
	case offset > 0:
	case lines.Last > lines.First:
		return w.readPage(f, lines.First, lines.Last-lines.First+1)
	case lines.First > 0:
		return w.readAroundLine(f, lines.First)
	default:
		if cells, ok := excerpt.FormatNotebook(f.path, f.decodeText()); ok {
			if len(cells) <= w.GetMaxResultBytes() {
				w.recordVisibleLines(f, 1, math.MaxInt)
			}
			return textedit.TruncateMiddle(cells, w.GetMaxResultBytes()) + "[cells without outputs; for the JSON, read_file with offset 1]", nil
		}
	}
	return w.readPage(f, int(min(offset, MaxFileBytes)), int(min(limit, MaxFileBytes)))
}

// isCredentialPath checks both inputPath and resolvedPath, since one may be a symlink to the other.
func isCredentialPath(inputPath, resolvedPath string) bool {
	return secrets.IsCredentialFile(resolvedPath) || secrets.IsCredentialFile(path.Clean(strings.TrimSpace(inputPath)))
}

// hasPrivatePath reports whether the content of any of paths must be excluded from the stored transcript.
func (w *Workspace) hasPrivatePath(paths ...string) bool {
	if !w.repo.IsRepository() {
		return false // nothing is stored
	}
	if ignored, err := w.repo.ListIgnoredPaths(paths); err != nil || len(ignored) > 0 {
		return true
	}
	return slices.ContainsFunc(paths, func(relativePath string) bool {
		if w.repo.GetUntrackedExclusionReason(relativePath) == "" {
			return false // the common case, which needs no subprocess
		}
		reason, err := w.repo.GetExclusionReason(relativePath)
		return reason != "" || err != nil || secrets.IsCredentialFile(relativePath)
	})
}

// readPage returns at most limit lines from firstLine that fit in a result, followed by the next offset.
// It records the lines as read.
func (w *Workspace) readPage(f fileSnapshot, firstLine, limit int) (string, error) {
	text := f.decodeText()
	if gitops.IsBinary(text) {
		return "", fmt.Errorf("%s is a binary file of %d bytes; only text can be read", f.path, len(f.data))
	}
	firstLine, lineCount := max(firstLine, 1), textedit.CountLines(text)
	if firstLine > max(lineCount, 1) {
		return "", fmt.Errorf("%s has only %s; use a smaller offset", f.path, english.Plural(lineCount, "line", ""))
	}
	page := text[textedit.SkipLines(text, firstLine-1):]
	if limit > 0 {
		page = page[:textedit.SkipLines(page, limit)]
	}
	isLineTruncated := false
	if maxBytes := w.GetMaxResultBytes(); len(page) > maxBytes {
		if end := textedit.FindLineStart(page, maxBytes); end > 0 {
			page = page[:end]
		} else {
			page, isLineTruncated = textedit.TruncateLine(page, maxBytes-1)+" [line cut]\n", true
		}
	}
	lastLine := firstLine + textedit.CountLines(page) - 1

	if isLineTruncated {
		w.recordVisibleLines(f, 1, 0)
	} else {
		w.recordVisibleLines(f, firstLine, lastLine)
	}

	switch {
	case lineCount == 0:
		return "[empty file]", nil
	case lastLine < lineCount:
		return fmt.Sprintf("%s[lines %d-%d of %d; for more, read_file with offset %d]", page, firstLine, lastLine, lineCount, lastLine+1), nil
	case firstLine > 1:
		return fmt.Sprintf("%s\n[lines %d-%d of %d]", strings.TrimSuffix(page, "\n"), firstLine, lastLine, lineCount), nil
	}
	return page, nil
}
