package protocol

import (
	"strings"

	"miniclaude/gitops/event"
)

// ListSections returns each passage of the prompts' context and of the feedback that
// runs from opening to closing, or to the end of a truncated event, with both delimiters.
func (h *History) ListSections(opening, closing string) (sections []string) {
	for _, e := range h.events {
		text := e.Context
		if e.Kind == event.KindFeedback {
			text = e.Text
		} else if e.Kind != event.KindPrompt {
			continue
		}
		for _, part := range strings.Split("\n"+text, "\n"+opening)[1:] {
			body, _, _ := strings.Cut(part, closing)
			sections = append(sections, opening+body+closing)
		}
	}
	return sections
}
