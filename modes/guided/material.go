package guided

import (
	"context"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

const (
	maxRankedFiles = 3
	minFileTokens  = 60 // minimum remaining budget for including another file
)

// Material is the learner's code as sent to the model, with secrets masked.
type Material struct {
	NamedPaths []string // files named in the learner's input
	Files      []File
	Report     string // one line for the learner: what was attached, truncated or not found
}

// File is a file's text, or a part of it.
type File struct{ Path, Text string }

// LoadMaterial reads code from disk, up to 3/8 of contextSize: first what the
// learner names in input or named earlier, then the highest ranked and changed files.
func LoadMaterial(ctx context.Context, r *gitops.Repo, s LessonState, input string, contextSize int) (Material, error) {
	availableTokens, task := contextSize*3/8, input
	if s.Goal != input {
		task += "\n" + s.Goal
	}
	selection, err := repomap.SelectContext(ctx, r, repomap.Request{Task: task, MaxTokens: availableTokens, MaxMapTokens: contextSize / 16, EarlierPaths: s.NamedPaths})
	if err != nil {
		return Material{}, err
	}
	changed, err := repomap.ListChangedPaths(r)
	if err != nil {
		return Material{}, err
	}
	reader := repomap.NewReader(r.Root)
	m := Material{NamedPaths: selection.NamedFiles, Report: selection.Report}
	addFile := func(path, text string) {
		m.Files = append(m.Files, File{path, secrets.MaskText(text)})
		availableTokens -= llm.EstimateTokens(text)
	}
	for _, file := range selection.Files {
		addFile(file.Path, file.Text)
	}
	// The tutor has no tools, so it gets likely files unless the learner has identified a part of one.
	if slices.ContainsFunc(selection.Files, func(f repomap.AttachedFile) bool { return !f.IsWhole }) && len(selection.DefiningFiles) > 0 {
		return m, nil
	}
	for _, path := range slices.Concat(selection.TopFiles, changed, parseRepoMapPaths(selection.Map)) {
		if availableTokens < minFileTokens || len(m.Files) >= maxRankedFiles {
			break
		}
		if text, err := reader.ReadText(path); err == nil && !slices.ContainsFunc(m.Files, func(f File) bool { return f.Path == path }) {
			addFile(path, repomap.TruncateToTokens(secrets.MaskText(text), availableTokens*2/3))
		}
	}
	return m, nil
}

// parseRepoMapPaths returns the file paths in repoMap, in order.
func parseRepoMapPaths(repoMap string) []string {
	var paths []string
	for line := range strings.Lines(repoMap) {
		if path, _, _ := strings.Cut(line, ":"); !strings.HasPrefix(line, " ") {
			paths = append(paths, strings.TrimSpace(path))
		}
	}
	return paths
}
