package protocol

import (
	"strings"

	"miniclaude/agent/llm"
)

// nativeProtocol relies on the model's chat template and the server's tool call parser.
type nativeProtocol struct {
	state        *State
	scannedBytes int // length of the reply prefix known to contain no call
}

// NewNative returns the native tool calling protocol for one attempt.
func NewNative(state *State) Protocol { return &nativeProtocol{state: state} }

func (n *nativeProtocol) BuildRequest() llm.Request {
	n.scannedBytes = 0
	request := llm.Request{Messages: append([]llm.Message{llm.NewSystemMessage(n.state.SystemPrompt)}, n.state.History.buildMessages(true)...)}
	for _, tool := range n.state.AllowedTools {
		request.Tools = append(request.Tools, llm.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
	}
	return request
}

var callPrefixes = []string{"\n{", "\n[{", "\n```json", "\n```tool", "<tool", "<function", "<|", "<｜", "[TOOL", `{"name"`, `[{"name"`}

// ExtractVisibleText returns content up to the first position where a textual tool call may start.
func (n *nativeProtocol) ExtractVisibleText(content string) string {
	for ; n.scannedBytes < len(content); n.scannedBytes++ {
		rest := content[n.scannedBytes:min(len(content), n.scannedBytes+12)]
		for _, prefix := range callPrefixes {
			if n.scannedBytes == 0 {
				prefix = strings.TrimPrefix(prefix, "\n")
			}
			if strings.HasPrefix(rest, prefix) || strings.HasPrefix(prefix, rest) {
				return content[:n.scannedBytes]
			}
		}
	}
	return content
}

func (n *nativeProtocol) ParseReply(reply llm.Reply) ParsedResponse {
	return ParseToolCalls(reply, n.state.AllTools)
}

func (n *nativeProtocol) ObserveOutcome(CallOutcome, bool) Adjustment { return Adjustment{} }

func (n *nativeProtocol) ResetRestrictions() {}
