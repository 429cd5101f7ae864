package guided

import (
	"encoding/json"
	"slices"
	"strings"

	"miniclaude/gitops/event"
)

// exchange is one turn of any mode: the user's input and the last reply to it.
type exchange struct{ input, reply string }

type conversation []exchange

// LessonState is the state of a lesson. Each exchange stores the exported JSON
// fields in the Context of its end event; the others are derived from the events.
type LessonState struct {
	Language     string    `json:"language,omitempty"` // its English name
	Level        int       `json:"level,omitempty"`    // of the hint ladder, from 0 to MaxHints
	SuspectIndex int       `json:"suspect,omitempty"`
	HasNext      bool      `json:"has_next,omitempty"` // another suspect follows
	OpenQuestion string    `json:"question,omitempty"`
	Evidence     *Evidence `json:"evidence,omitempty"` // nil until the tests have run on the current code
	Snapshot     *snapshot `json:"snapshot,omitempty"`

	NamedPaths  []string `json:"-"` // files that the learner has named, most recent first
	Goal        string   `json:"-"` // the learner's first input
	AnswerCount int      `json:"-"` // number of inputs after the first
	history     conversation
}

// RestoreLessonState derives the state from events, so a lesson can resume in another process.
func RestoreLessonState(events []event.Event) LessonState {
	var s LessonState
	var history conversation
	var namedPaths []string
	for _, e := range events {
		switch {
		case e.Kind == event.KindNewConversation:
			s, history, namedPaths = LessonState{}, nil, nil
		case e.Kind == event.KindPrompt:
			history, namedPaths = append(history, exchange{input: e.Text}), slices.Concat(e.Paths, namedPaths)
		case e.Kind == event.KindResponse && e.Text != "" && len(history) > 0:
			history[len(history)-1].reply = e.Text
		case e.Kind == event.KindTurnEnd && e.Context != "":
			var stored LessonState
			if json.Unmarshal([]byte(e.Context), &stored) == nil {
				s = stored
			}
		}
	}
	s.history, s.NamedPaths = history, namedPaths
	s.Level, s.SuspectIndex = min(max(s.Level, 0), MaxHints), max(s.SuspectIndex, 0)
	if inputs := history.listLearnerInputs(); len(inputs) > 0 {
		s.Goal, s.AnswerCount = inputs[0], len(inputs)-1
	}
	return s
}

// FormatJSON returns the text that RestoreLessonState expects in the Context of an end event.
func (s LessonState) FormatJSON() string {
	data, _ := json.Marshal(s) // strings and integers always encode
	return string(data)
}

// GetMenuLabels returns the menu entries in the learner's language.
func (s LessonState) GetMenuLabels() MenuLabels { return getCatalog(s.Language).menu }

func (c conversation) listLearnerInputs() []string {
	var inputs []string
	for _, x := range c {
		if !IsCommand(x.input) {
			inputs = append(inputs, x.input)
		}
	}
	return inputs
}

// countAsked returns the number of replies that contain question.
func (c conversation) countAsked(question string) (count int) {
	for _, x := range c {
		if strings.Contains(x.reply, question) {
			count++
		}
	}
	return count
}
