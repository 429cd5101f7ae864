// Package protocol converts a conversation history into model requests, and
// model replies into tool calls. It sends no requests and executes no tools.
package protocol

import (
	"fmt"
	"path"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools"
)

// Protocol is a tool calling format: native, or constrained by a JSON schema.
// An instance serves one attempt.
type Protocol interface {
	// BuildRequest returns the next request for the current State.
	BuildRequest() llm.Request
	// ExtractVisibleText returns the part of a partially streamed reply that is certainly text for the user.
	ExtractVisibleText(content string) string
	// ParseReply parses a complete reply.
	ParseReply(reply llm.Reply) ParsedResponse
	// ObserveOutcome records an executed call; isLooping reports whether it was part of a loop.
	ObserveOutcome(outcome CallOutcome, isLooping bool) Adjustment
	// ResetRestrictions offers withheld tools and files again, after a failed check or new user input.
	ResetRestrictions()
}

// State is the input of a Protocol. The agent loop updates it; a Protocol only reads it.
type State struct {
	SystemPrompt string
	Task         string // the prompt, followed by any input queued during the turn
	Intent       Intent
	History      *History

	AllTools       []tools.Tool // the tools of all modes
	AllowedTools   []tools.Tool // the tools of the current mode
	CanChangeFiles bool
	Workspace      *tools.Workspace
	// ReadFileText returns the text of file if it may be sent to the model without approval.
	ReadFileText func(file string) (text string, ok bool)

	AttachedText  string   // the part of the context of the prompt that has the map and the code
	AttachedFiles []string // attached to the prompt
	NamedFiles    []string // named in the prompt
	DefiningFiles []string // define an identifier in the prompt
	// FailingFunctions maps a path to the function in which the prompt's stack trace ends.
	FailingFunctions map[string]string

	StepCount       int  // commits in this attempt, plus file changes that have no commit
	HasCheckFailure bool // the most recent check in this attempt had new failures
}

// Adjustment is what a Protocol asks of the agent loop after a call. The zero value changes nothing.
type Adjustment struct {
	Feedback               string // a message to append to the history
	ShouldRaiseTemperature bool   // for the rest of the attempt
	ShouldResetHistory     bool   // discard the events after the prompt
}

// FormatFileBlock formats the text of file as a fenced Markdown block.
func FormatFileBlock(file, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fmt.Sprintf("%s:\n%s%s\n%s\n%s", file, fence, strings.TrimPrefix(path.Ext(file), "."), strings.TrimSuffix(text, "\n"), fence)
}
