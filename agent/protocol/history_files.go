package protocol

import (
	"encoding/json"
	"path"
	"strings"

	"miniclaude/gitops/event"
	"miniclaude/tools/excerpt"
)

// ShownFile is a file's text, or a part of it, in the conversation.
type ShownFile struct{ Path, Text string }

// ListShownFiles returns the attached files and the results of read_file, oldest first.
// Those of the turn in progress are included only if includesCurrentTurn is set.
func (h *History) ListShownFiles(includesCurrentTurn bool) (files []ShownFile) {
	events := h.events
	if !includesCurrentTurn {
		events = events[:h.findLastIndex(event.KindTurnEnd)+1]
	}
	for _, e := range events {
		switch {
		case e.Kind == event.KindPrompt:
			files = append(files, parseFileBlocks(e.Context)...)
		case e.Kind == event.KindFeedback:
			files = append(files, parseFileBlocks(e.Text)...)
		case e.Kind == event.KindToolResult && e.ToolCalls[0].Name == "read_file" && !e.Failed && !e.Private && e.Text != prunedResultText:
			var arguments struct{ Path string }
			if json.Unmarshal(e.ToolCalls[0].Arguments, &arguments) == nil {
				filePath, _, _ := excerpt.SplitLocation(arguments.Path)
				files = append(files, ShownFile{path.Clean(filePath), e.Text})
			}
		}
	}
	return files
}

// parseFileBlocks returns the blocks that FormatFileBlock wrote in text.
func parseFileBlocks(text string) (files []ShownFile) {
	for {
		before, rest, found := strings.Cut(text, ":\n```")
		if !found {
			return files
		}
		opening, body, _ := strings.Cut(rest, "\n")
		fence := "```" + opening[:len(opening)-len(strings.TrimLeft(opening, "`"))]
		if body, text, found = strings.Cut(body, "\n"+fence); found {
			files = append(files, ShownFile{before[strings.LastIndexByte(before, '\n')+1:], body + "\n"})
		}
	}
}

// IsAtPrompt reports whether the latest event is a prompt.
func (h *History) IsAtPrompt() bool {
	return len(h.events) > 0 && h.events[len(h.events)-1].Kind == event.KindPrompt
}

// ReplaceInPromptContext replaces oldText in the context of the latest prompt.
func (h *History) ReplaceInPromptContext(oldText, newText string) {
	prompt := &h.events[h.findLastIndex(event.KindPrompt)]
	prompt.Context = strings.Replace(prompt.Context, oldText, newText, 1)
}
