package agent

import (
	"path"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
)

// The delimiters of a directory's rules. They let a later turn find the rules in the history.
const (
	directoryRulesOpening = "[Rules for the files under "
	directoryRulesClosing = "\n[End of these rules]"
)

// directoryMemory tracks the subdirectories that a turn has entered. Their memory files
// are appended to the conversation, since a change to the system prompt invalidates the prompt cache.
type directoryMemory struct {
	directories []string        // each after its parent
	isSkipped   map[string]bool // the directory has no rules to send
	isReported  map[string]bool // by notice text
}

// enterDirectories records the ancestors of filePaths, which are relative to the work tree root.
func (m *directoryMemory) enterDirectories(filePaths ...string) {
	for _, filePath := range filePaths {
		for index, character := range filePath {
			if character == '/' && index > 0 && !slices.Contains(m.directories, filePath[:index]) {
				m.directories = append(m.directories, filePath[:index])
			}
		}
	}
}

// loadDirectoryRules returns the rules of the entered directories that the conversation does not
// contain, within what is left of the memory budget. Rules that compaction removed are returned again.
func (r *turnState) loadDirectoryRules() string {
	m := &r.directoryMemory
	if m.isSkipped == nil {
		m.isSkipped, m.isReported = map[string]bool{}, map[string]bool{}
	}
	sentText := r.Memory + strings.Join(r.state.History.ListSections(directoryRulesOpening, directoryRulesClosing), "")
	shownText := r.state.AttachedText // a memory file that the task names, or that the model has read, is not repeated
	for _, file := range r.state.History.ListShownFiles(true) {
		shownText += file.Text
	}
	var sections []string
	for _, directory := range m.directories {
		opening := directoryRulesOpening + path.Clean(directory) + "/]\n"
		if m.isSkipped[directory] || strings.Contains(sentText, opening) {
			continue
		}
		maxTokens := repomap.GetMemoryTokenBudget(r.Model.ContextSize) - repomap.CountBudgetTokens(sentText+opening+directoryRulesClosing)
		memory, err := repomap.LoadDirectoryMemory(r.Repo, directory, sentText+shownText, maxTokens)
		notices := memory.Warnings
		switch {
		case err != nil:
			notices = append(notices, err.Error())
		case memory.IsTruncated:
			notices = append(notices, memory.Name+" is truncated: all memory files share a quarter of the context")
		case memory.Text != "":
			notices = append(notices, "added the rules in "+memory.Name)
		}
		for _, text := range notices {
			if !m.isReported[text] {
				m.isReported[text] = true
				r.emitNotice(text)
			}
		}
		rules := strings.TrimSpace(memory.Text)
		if m.isSkipped[directory] = rules == ""; rules != "" {
			section := opening + rules + directoryRulesClosing
			sections, sentText = append(sections, section), sentText+section
		}
	}
	return strings.Join(sections, "\n\n")
}

// loadPromptDirectoryRules returns, as a paragraph, the rules for the user's directory and for the prompt's files.
func (r *turnState) loadPromptDirectoryRules() string {
	r.directoryMemory.enterDirectories(slices.Concat([]string{r.Repo.Prefix}, r.state.NamedFiles, r.state.AttachedFiles)...)
	if rules := r.loadDirectoryRules(); rules != "" {
		return rules + "\n\n"
	}
	return ""
}

// appendDirectoryRules sends the rules for the files that tool calls have read or changed.
func (r *turnState) appendDirectoryRules() {
	if rules := r.loadDirectoryRules(); rules != "" {
		r.appendFeedback(rules)
	}
}
