// Package event defines the events of a session, which are displayed, printed as JSON and stored.
package event

import (
	"encoding/json"
	"time"
)

// Kind is the type of an Event.
type Kind string

// Stored kinds. Their string values are part of the stored format and of --json.
const (
	KindPrompt          Kind = "prompt"  // the user started a turn: Text, Context, Model, Mode
	KindResponse        Kind = "reply"   // the model responded to a request: Text, Reasoning, ToolCalls, Usage, DurationMillis
	KindToolCall        Kind = "call"    // a tool call is about to run: ToolCalls[0]; Text is its target
	KindToolResult      Kind = "result"  // a tool call finished: ToolCalls[0], Text, Failed, DurationMillis
	KindStep            Kind = "step"    // a tool call's changes were committed: Commit, Paths, Diff; Text is the reason
	KindFeedback        Kind = "tell"    // the harness or the user sent Text to the model during a turn
	KindRepair          Kind = "repair"  // a malformed tool call was repaired or rejected: Text describes it; Failed if rejected
	KindLoop            Kind = "loop"    // a loop was detected: Text is the pattern
	KindCheck           Kind = "check"   // the check command ran: Text, Failed, DurationMillis
	KindCompact         Kind = "compact" // the conversation so far was replaced by the summary in Text
	KindPrune           Kind = "prune"   // old tool results were removed from the conversation to free context
	KindNewConversation Kind = "new"     // a new conversation starts; steps and undo history are preserved
	KindRetry           Kind = "retry"   // a failed attempt was discarded: the conversation is truncated to its prompt
	KindShown           Kind = "shown"   // the user ran a command between turns: Text has its output; Failed if it failed
	KindDiscard         Kind = "discard" // the user rejected the last turn: it is removed from the conversation, with its prompt
	KindNotice          Kind = "notice"  // a message for the user: Text
	KindUndo            Kind = "undo"    // steps were undone: Text, Paths
	KindRedo            Kind = "redo"    // steps were redone: Text, Paths
	KindLand            Kind = "land"    // the session was landed: Text, Commit
	KindTurnEnd         Kind = "end"     // the turn ended: changed Paths, Verification, Usage, DurationMillis; if Failed, Text is the cause
)

// Transient kinds, which are displayed but never stored.
const (
	KindRequestSent    Kind = "wait"      // a request was sent and no response has arrived; Text is its purpose
	KindTextDelta      Kind = "text"      // the next streamed chunk of the response
	KindReasoningDelta Kind = "reasoning" // the next streamed chunk of reasoning
	// KindOutputDelta is the next output of a running command or check. Text is whole lines, then
	// possibly an unfinished line that ends in "\r", which the next such event replaces.
	KindOutputDelta Kind = "output"
)

// IsStored reports whether events of this kind are written to the session log.
func (k Kind) IsStored() bool {
	return k != KindRequestSent && k != KindTextDelta && k != KindReasoningDelta && k != KindOutputDelta
}

// Verification is what the check showed about a turn.
type Verification string

// The values are part of the stored format and of --json.
const (
	Verified           Verification = "verified"   // the check ran, and shows that the changes break nothing
	Unverified         Verification = "unverified" // there is no check, it was declined, or it shows nothing
	VerificationFailed Verification = "failed"     // the turn failed
)

// Event is one entry of a session's event stream. The same value is displayed,
// printed by --json and stored; the conversation is rebuilt from stored events.
type Event struct {
	Kind           Kind       `json:"kind"`
	Time           time.Time  `json:"time"`
	Text           string     `json:"text,omitempty"`
	Context        string     `json:"context,omitempty"` // context attached to a prompt, the raw text of a constrained response, or the tutor's state at a turn's end
	Reasoning      string     `json:"reasoning,omitempty"`
	Model          string     `json:"model,omitempty"`
	Mode           string     `json:"mode,omitempty"`
	ToolCalls      []ToolCall `json:"calls,omitempty"`
	Failed         bool       `json:"failed,omitempty"`
	Commit         string     `json:"commit,omitempty"`
	Paths          []string   `json:"paths,omitempty"`
	Diff           string     `json:"diff,omitempty"` // display only: the change is stored in Commit
	Usage          Usage      `json:"usage,omitzero"`
	DurationMillis int64      `json:"ms,omitempty"`

	Verification   Verification `json:"verification,omitempty"` // of KindTurnEnd
	UncoveredPaths []string     `json:"uncovered,omitempty"`    // of KindTurnEnd: changed paths that undo cannot restore
	UnscannedPaths []string     `json:"unscanned,omitempty"`    // of KindTurnEnd: excluded directories too large to check for changes

	// Private marks a tool result read from a file excluded from checkpoints. It is stored as a stub.
	Private bool `json:"private,omitempty"`
}

// ToolCall is a tool call after parsing and repair. Arguments is always a JSON object.
type ToolCall struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// Usage counts the tokens of one request, or of a whole turn.
type Usage struct {
	PromptTokens    int     `json:"prompt"`
	CachedTokens    int     `json:"cached,omitempty"`
	ResponseTokens  int     `json:"reply"`
	ContextSize     int     `json:"window,omitempty"`
	TokensPerSecond float64 `json:"tokens_per_second,omitempty"`
}
