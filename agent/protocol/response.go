package protocol

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/toolcall"
	"miniclaude/gitops/event"
	"miniclaude/tools"
)

// ParsedResponse is a model reply after parsing: a follow-up prompt, tool calls, or otherwise a final answer.
type ParsedResponse struct {
	Text           string
	RawContent     string // the unparsed reply, if the history must repeat it verbatim
	Calls          []ToolCall
	FollowUpPrompt string // the prompt that requests the rest of a call
}

// ToolCall is a parsed tool call with its generated ID.
type ToolCall struct {
	toolcall.Call
	id string
}

// NewToolCall returns a call that no reply contains.
func NewToolCall(name string, arguments json.RawMessage) ToolCall {
	return assignCallIDs(toolcall.Call{Name: name, Arguments: arguments})[0]
}

// ToEventCall converts the call to the form that a session stores.
func (c ToolCall) ToEventCall() event.ToolCall {
	return event.ToolCall{ID: c.id, Name: c.Name, Arguments: c.Arguments}
}

// assignCallIDs gives each call a 9-character alphanumeric ID, the only format that Mistral's templates accept.
func assignCallIDs(calls ...toolcall.Call) (toolCalls []ToolCall) {
	for _, call := range calls {
		toolCalls = append(toolCalls, ToolCall{call, rand.Text()[:9]})
	}
	return toolCalls
}

// ParseToolCalls extracts the calls in reply. It matches against the tools of all modes,
// so that the rejection of a disallowed tool can name the mode.
func ParseToolCalls(reply llm.Reply, allTools []tools.Tool) ParsedResponse {
	var knownTools toolcall.Registry
	for _, tool := range allTools {
		knownTools.RegisterSchema(tool.Name, tool.Schema)
	}
	rawReply := toolcall.Reply{Content: reply.Content, Reasoning: reply.Reasoning, ExpectsTextCalls: reply.ExpectsTextCalls}
	for _, call := range reply.Calls {
		rawReply.NativeCalls = append(rawReply.NativeCalls, toolcall.NativeCall{Name: call.Name, Arguments: call.Arguments})
	}
	calls, prose := knownTools.ParseReply(rawReply)
	return ParsedResponse{Text: strings.TrimSpace(prose), Calls: assignCallIDs(calls...)}
}

// CallOutcome is the result of executing one tool call.
type CallOutcome struct {
	Call        event.ToolCall
	Target      string
	Result      tools.Result
	IsDuplicate bool   // the model has already received this result
	ChangeKey   string // identifies the change: the step's diff, or else the call's arguments; "" if nothing changed
}

// GetPathArgument returns the path argument of call, or "" if it has none.
func GetPathArgument(call event.ToolCall) string {
	var arguments struct{ Path string }
	_ = json.Unmarshal(call.Arguments, &arguments)
	return arguments.Path
}
