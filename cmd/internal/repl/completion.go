package repl

import (
	"path"
	"slices"
	"strings"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
)

const maxCompletions = 100

// completeWord returns the commands, modes or files that match the word before the cursor.
func (r *repl) completeWord(line, word string) (completions []ui.Completion) {
	switch {
	case strings.HasPrefix(word, "@"):
		return r.completePath(strings.TrimLeft(word, `@"`))
	case line == word && strings.HasPrefix(word, "/"):
		for _, command := range r.listSlashCommands() {
			completions = append(completions, ui.Completion{Word: "/" + command.name, Description: command.description})
		}
	case line == "/think "+word:
		completions = []ui.Completion{{Word: "on"}, {Word: "off"}}
	case line == "/mode "+word:
		for _, item := range app.ModeMenuItems {
			name, description, _ := strings.Cut(item, " ")
			completions = append(completions, ui.Completion{Word: name, Description: strings.TrimSpace(description)})
		}
	}
	return slices.DeleteFunc(completions, func(c ui.Completion) bool { return !strings.HasPrefix(c.Word, word) })
}

// completePath returns the files that match query, ranked by path prefix, base name
// prefix and then substring. Paths are relative to the working directory.
func (r *repl) completePath(query string) []ui.Completion {
	if r.cachedFiles == nil {
		r.cachedFiles, _ = r.session.GetRepo().ListFiles() // on error there are no completions
		for i, file := range r.cachedFiles {
			r.cachedFiles[i] = gitops.FormatRelativePath(r.session.GetRepo().Prefix, file)
		}
	}
	query = strings.ToLower(query)
	var matchesByRank [3][]ui.Completion
	for _, file := range r.cachedFiles {
		lower, rank := strings.ToLower(file), 2
		switch {
		case !strings.Contains(lower, query):
			continue
		case strings.HasPrefix(lower, query) && (query != "" || !strings.HasPrefix(file, "../")):
			rank = 0
		case strings.HasPrefix(path.Base(lower), query):
			rank = 1
		}
		if len(matchesByRank[rank]) < maxCompletions {
			matchesByRank[rank] = append(matchesByRank[rank], ui.Completion{Word: app.FormatFileMention(file)})
		}
	}
	return slices.Concat(matchesByRank[:]...)
}
