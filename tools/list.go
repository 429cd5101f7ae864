package tools

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize/english"

	"miniclaude/tools/textedit"
)

// fileScope is the set of files that list_files or search covers.
type fileScope struct {
	path string // resolved; "." for the whole work tree
	glob string
}

func (w *Workspace) newFileScope(inputPath, glob string) (fileScope, error) {
	if inputPath == "/" {
		inputPath = "."
	}
	if glob == "" && strings.Contains(inputPath, "*") && !w.isExistingPath(inputPath) {
		inputPath, glob = ".", inputPath
	}
	relativePath, err := w.resolvePath(inputPath)
	if err != nil {
		return fileScope{}, err
	}
	if _, err := os.Stat(w.GetAbsolutePath(relativePath)); err != nil {
		return fileScope{}, w.wrapFileError(relativePath, err)
	}
	glob = strings.TrimPrefix(strings.TrimSpace(glob), "./")
	if !doublestar.ValidatePattern(glob) {
		return fileScope{}, fmt.Errorf("the glob %s is not valid; write one such as *.go or src/**/*.ts", glob)
	}
	return fileScope{path: relativePath, glob: glob}, nil
}

// containsPath matches a glob without a slash against the base name, and one with a slash
// against the path relative to the root or to s.path.
func (s fileScope) containsPath(relativePath string) bool {
	switch {
	case s.path != "." && relativePath != s.path && !strings.HasPrefix(relativePath, s.path+"/"):
		return false
	case s.glob == "":
		return true
	case !strings.Contains(s.glob, "/"):
		return doublestar.MatchUnvalidated(s.glob, path.Base(relativePath))
	}
	return doublestar.MatchUnvalidated(s.glob, relativePath) || doublestar.MatchUnvalidated(s.glob, strings.TrimPrefix(relativePath, s.path+"/"))
}

func (s fileScope) String() string {
	if s.glob == "" {
		return s.path
	}
	return path.Join(s.path, s.glob)
}

type listArguments struct{ Path, Glob string }

func (w *Workspace) planList(_ context.Context, arguments listArguments) (Action, error) {
	scope, err := w.newFileScope(arguments.Path, arguments.Glob)
	if err != nil {
		return Action{}, err
	}
	return Action{Target: scope.String(), Run: func(context.Context) Result {
		files, err := w.repo.ListFiles()
		if err != nil {
			return newFailedResult(err)
		}
		files = slices.DeleteFunc(files, func(relativePath string) bool { return !scope.containsPath(relativePath) })
		if len(files) < w.GetMaxResultBytes() { // a longer list is only summarized, so skip the stat calls
			files = slices.DeleteFunc(files, func(relativePath string) bool { return !w.isExistingPath(relativePath) })
		}
		return Result{Text: cmp.Or(formatListing(files, w.GetMaxResultBytes()), "no files in "+scope.String()+" (those that git ignores are left out)")}
	}}, nil
}

// formatListing lists every path if that fits in maxBytes, and otherwise collapses the deepest directories into counts.
func formatListing(files []string, maxBytes int) string {
	maxDepth := 1
	for _, relativePath := range files {
		maxDepth = max(maxDepth, strings.Count(relativePath, "/")+1)
	}
	footer := fmt.Sprintf("\n[%d files in all; pass a path or glob to see a part]", len(files))
	var bestListing string
	for depth := 1; depth <= maxDepth; depth++ {
		text := collapseDirectories(files, depth)
		switch {
		case len(text) <= maxBytes:
			bestListing = text
		case strings.Contains(bestListing, "\n"):
			return bestListing + footer
		default: // a single collapsed directory would be uninformative
			return text[:textedit.FindLineStart(text, maxBytes)] + "..." + footer
		}
	}
	return bestListing
}

// collapseDirectories lists sorted files, with each directory at depth as one line.
func collapseDirectories(files []string, depth int) string {
	var lines []string
	for i := 0; i < len(files); {
		parts := strings.SplitAfterN(files[i], "/", depth+1)
		if len(parts) <= depth {
			lines = append(lines, files[i])
			i++
			continue
		}
		directory, firstIndex := strings.Join(parts[:depth], ""), i
		for i < len(files) && strings.HasPrefix(files[i], directory) {
			i++
		}
		lines = append(lines, fmt.Sprintf("%s (%s)", directory, english.Plural(i-firstIndex, "file", "")))
	}
	return strings.Join(lines, "\n")
}
