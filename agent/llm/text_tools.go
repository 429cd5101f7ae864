package llm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// textToolFormat renders tool definitions and calls as message text, with the
// delimiters that a model family was trained on. It replaces the tool sections
// of a template that loses definitions or calls; without tools in the request,
// the server's parser, which discards malformed calls, is also disabled.
type textToolFormat struct {
	definitions         string // format string; its operand is the joined definitions
	definitionSeparator string
	call                string // format string; its operands are the tool name and the arguments
	callList            string // format string; its operand is the joined calls
	callSeparator       string
}

var (
	qwenToolFormat = &textToolFormat{
		definitions:         "# Tools\n\n<tools>\n%s\n</tools>\n\nTo call one, write:\n<tool_call>\n{\"name\": NAME, \"arguments\": {...}}\n</tool_call>",
		definitionSeparator: "\n",
		call:                "<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>", callList: "%s", callSeparator: "\n",
	}
	llamaToolFormat = &textToolFormat{
		definitions:         "Functions:\n%s\n\nTo call one, reply with only {\"name\": NAME, \"parameters\": {...}}. When done, reply in plain text.",
		definitionSeparator: "\n",
		call:                `{"name": %q, "parameters": %s}`, callList: "%s", callSeparator: "\n",
	}
	mistralToolFormat = &textToolFormat{
		definitions:         "[AVAILABLE_TOOLS] [%s][/AVAILABLE_TOOLS]\nTo call one, reply with only [{\"name\": NAME, \"arguments\": {...}}]",
		definitionSeparator: ",",
		call:                `{"name": %q, "arguments": %s}`, callList: "[TOOL_CALLS] [%s]", callSeparator: ", ",
	}
	// mistralArgsToolFormat is the format of Mistral's templates that contain [ARGS].
	mistralArgsToolFormat = &textToolFormat{
		definitions: "[AVAILABLE_TOOLS][%s][/AVAILABLE_TOOLS]", definitionSeparator: ",",
		call: "[TOOL_CALLS]%s[ARGS]%s", callList: "%s",
	}
)

// detectTextToolFormat returns the format of an Ollama Go template, or nil if it has no tool support or an unknown format.
func detectTextToolFormat(template string) *textToolFormat {
	contains := func(text string) bool { return strings.Contains(template, text) }
	switch {
	case !contains(".Tools") || !contains(`"tool"`):
		return nil
	case contains("[AVAILABLE_TOOLS]") && contains("[ARGS]"):
		return mistralArgsToolFormat
	case contains("[AVAILABLE_TOOLS]"):
		return mistralToolFormat
	case contains("<tool_call>") && contains(`"arguments"`):
		return qwenToolFormat
	case contains("<|start_header_id|>") && contains(`"parameters"`):
		return llamaToolFormat
	}
	return nil
}

// renderRequest returns request with its tools in the system message and its calls
// in the content of their messages. Results keep RoleTool, which these templates render correctly.
func (f *textToolFormat) renderRequest(request Request) Request {
	messages := slices.Clone(request.Messages)
	for i, message := range messages {
		if message.Role != RoleAssistant || len(message.Calls) == 0 {
			continue
		}
		var calls []string
		for _, call := range message.Calls {
			calls = append(calls, fmt.Sprintf(f.call, call.Name, formatJSONLikeModel(call.Arguments)))
		}
		messages[i].Calls = nil
		messages[i].Content = strings.TrimSpace(message.Content + "\n" + fmt.Sprintf(f.callList, strings.Join(calls, f.callSeparator)))
	}
	if len(request.Tools) > 0 {
		var definitions []string
		for _, tool := range convertToWireTools(request.Tools) {
			definition, _ := json.Marshal(tool) // a tool's schema is valid JSON
			definitions = append(definitions, htmlUnescaper.Replace(string(definition)))
		}
		if len(messages) == 0 || messages[0].Role != RoleSystem {
			messages = slices.Insert(messages, 0, NewSystemMessage(""))
		}
		messages[0].Content = strings.TrimSpace(messages[0].Content + "\n\n" + fmt.Sprintf(f.definitions, strings.Join(definitions, f.definitionSeparator)))
	}
	request.Messages, request.Tools = messages, nil
	return request
}

// htmlUnescaper reverses the HTML escaping of encoding/json. The first pair skips an escaped backslash.
var htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// formatJSONLikeModel formats compact JSON as models generate it, with a space after each
// separator, so that a call in the history matches the tokens in the server's prompt cache.
func formatJSONLikeModel(compactJSON string) string {
	var formatted strings.Builder
	isInString, isEscaped := false, false
	for _, character := range htmlUnescaper.Replace(compactJSON) {
		formatted.WriteRune(character)
		switch {
		case isEscaped:
			isEscaped = false
		case character == '\\':
			isEscaped = true
		case character == '"':
			isInString = !isInString
		case !isInString && (character == ',' || character == ':'):
			formatted.WriteByte(' ')
		}
	}
	return formatted.String()
}
