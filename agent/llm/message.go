package llm

import (
	"encoding/json"
	"unicode/utf8"
)

// The roles of a Message.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// Message is one entry of a conversation. In a tool result, Calls contains only the corresponding call.
type Message struct {
	Role      string
	Content   string
	Reasoning string
	Calls     []ToolCall
}

// NewSystemMessage returns a message with RoleSystem.
func NewSystemMessage(text string) Message { return Message{Role: RoleSystem, Content: text} }

// NewUserMessage returns a message with RoleUser.
func NewUserMessage(text string) Message { return Message{Role: RoleUser, Content: text} }

// NewAssistantMessage returns a message with RoleAssistant.
func NewAssistantMessage(text string) Message { return Message{Role: RoleAssistant, Content: text} }

// ToolCall is a native tool call. In a Reply, Arguments is the server's unvalidated
// output; in a Request it must be a JSON object.
type ToolCall struct {
	ID        string
	Name      string
	Arguments string
}

// Tool describes a tool to the model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parameters"`
}

// Request is one chat request.
type Request struct {
	Messages []Message
	Tools    []Tool
	// Schema constrains decoding to matching JSON. It suppresses calls to Tools.
	Schema json.RawMessage
	// MaxTokens limits the content and disables reasoning unless Options enables it. 0 allows the rest of the context.
	MaxTokens int
	// Temperature overrides the default sampling temperature unless it is 0.
	Temperature float64
	// OnDelta is called with each chunk of the reply as it arrives.
	OnDelta func(Delta)
	// ShouldStopStream is called with the accumulated content. If it returns true, the stream ends and the reply counts as complete.
	ShouldStopStream func(content string) bool
}

// Delta is one streamed chunk of a reply.
type Delta struct {
	Content   string
	Reasoning string
}

// Reply is a model's accumulated response.
type Reply struct {
	Content       string
	Reasoning     string
	Calls         []ToolCall
	IsTruncated   bool // the stream ended before the model finished
	HasRepetition bool // the reply was truncated because it repeated itself
	// ExpectsTextCalls is set if the prompt asked for tool calls as text in Content, which the server does not parse.
	ExpectsTextCalls bool
	Usage            Usage
	// FirstTokens are the likeliest first tokens of a text completion, in that order. Not every server reports them.
	FirstTokens []TokenProbability
}

// Usage contains the server's token counts, or estimates if it reports none. PromptTokens includes CachedTokens.
type Usage struct {
	PromptTokens     int
	CachedTokens     int
	CompletionTokens int
	TokensPerSecond  float64
}

// EstimateTokens estimates the token count of text: one per three ASCII bytes, which is typical
// of code and an overestimate for prose, plus one per non-ASCII character.
func EstimateTokens(text string) int {
	asciiCount := 0
	for i := range len(text) {
		if text[i] < utf8.RuneSelf {
			asciiCount++
		}
	}
	return (asciiCount+2)/3 + utf8.RuneCountInString(text) - asciiCount
}

// EstimateTokens estimates the token count of the request's prompt.
func (r Request) EstimateTokens() int {
	const framingTokens = 5
	total := 0
	for _, tool := range r.Tools {
		total += framingTokens + EstimateTokens(tool.Name) + EstimateTokens(tool.Description) + EstimateTokens(string(tool.Schema))
	}
	for _, message := range r.Messages {
		total += framingTokens + EstimateTokens(message.Content) + EstimateTokens(message.Reasoning)
		if message.Role == RoleAssistant {
			for _, call := range message.Calls {
				total += framingTokens + EstimateTokens(call.Name) + EstimateTokens(call.Arguments)
			}
		}
	}
	return total
}
