package protocol

import (
	"encoding/json"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops/event"
)

// constrainedProtocol has the server decode each reply against a JSON schema, so
// the reply is a valid call or an answer even without a tool template. Code is
// requested separately, as a fenced block, because small models corrupt it inside
// a JSON string; the edit is then computed from it. The schema is not part of the
// prompt, so it can change between requests without invalidating the prompt cache.
type constrainedProtocol struct {
	state *State
	choiceState
	pendingFile         string // the file whose code was requested
	isPendingFileMerged bool   // the code is merged into pendingFile; otherwise it is the whole content
}

// NewConstrained returns the schema-constrained protocol for one attempt.
func NewConstrained(state *State) Protocol {
	seenFiles := slices.Clone(state.AttachedFiles)
	if endIndex := state.History.findLastIndex(event.KindTurnEnd); endIndex >= 0 { // a follow-up such as "now handle zero too" refers to the files that the previous turn changed
		for _, file := range state.History.events[endIndex].Paths {
			if _, exists := state.ReadFileText(file); exists && !slices.Contains(seenFiles, file) && len(seenFiles) < 10 {
				seenFiles = append(seenFiles, file)
			}
		}
	}
	for _, e := range state.History.events[state.History.findLastIndex(event.KindPrompt)+1:] { // the native protocol may have run first
		if e.Kind == event.KindToolResult && !e.Failed && revealsContent(e.ToolCalls[0].Name) && !slices.Contains(seenFiles, GetPathArgument(e.ToolCalls[0])) {
			seenFiles = append(seenFiles, GetPathArgument(e.ToolCalls[0]))
		}
	}
	return &constrainedProtocol{state: state, choiceState: choiceState{seenFiles: seenFiles, writtenFiles: map[string]bool{}, failureCounts: newFailureCounts()}}
}

// formatCallAsJSON serializes call in the format of the response schemas.
func formatCallAsJSON(call event.ToolCall) string {
	rest := strings.TrimPrefix(string(call.Arguments), "{")
	if rest != "}" {
		rest = "," + rest
	}
	return `{"tool":` + quoteJSON(call.Name) + rest
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func (c *constrainedProtocol) BuildRequest() llm.Request {
	request := llm.Request{Messages: append([]llm.Message{llm.NewSystemMessage(c.buildSystemPrompt())}, c.state.History.buildMessages(false)...)}
	if c.pendingFile == "" {
		request.Schema = c.buildSchema()
	} else if !isMarkdown(c.pendingFile) { // stop at the end of the code block; the explanation after it is unused
		request.ShouldStopStream = func(content string) bool {
			if !strings.Contains(content[max(len(content)-16, 0):], "```") {
				return false
			}
			_, closed := extractCodeBlock(content)
			return closed
		}
	}
	return request
}

// ExtractVisibleText returns the text of an answer as far as it has been streamed.
func (c *constrainedProtocol) ExtractVisibleText(content string) string {
	const maxContentBytes = 16 << 10 // each delta decodes the whole content again; longer text is emitted at the end
	var partial struct{ Tool, Text string }
	if len(content) > maxContentBytes || json.Unmarshal([]byte(content+`"}`), &partial) != nil || partial.Tool != answerSchemaName {
		return "" // decoding fails inside an escape sequence and outside a string
	}
	return strings.TrimRight(partial.Text, "\ufffd") // half of a surrogate pair
}

func (c *constrainedProtocol) ParseReply(reply llm.Reply) ParsedResponse {
	if file := c.pendingFile; file != "" && len(reply.Calls) == 0 {
		c.pendingFile = ""
		return ParsedResponse{Calls: assignCallIDs(c.buildCallFromCode(file, reply.Content)), RawContent: reply.Content}
	}
	c.pendingFile = ""
	response := c.parseChoice(reply)
	response.RawContent = reply.Content
	return response
}

// parseChoice parses a reply to the schema. A server may ignore the schema, so any field can be absent.
func (c *constrainedProtocol) parseChoice(reply llm.Reply) ParsedResponse {
	var choice struct {
		Tool, Text, Path, Symbol string
		Content                  *string
		OldText                  string  `json:"old_text"`
		NewText                  *string `json:"new_text"`
	}
	_ = json.Unmarshal([]byte(reply.Content), &choice)
	file := strings.TrimPrefix(choice.Path, "./")
	hasTargetFile := file != "" && c.state.CanChangeFiles
	switch {
	case choice.Tool == answerSchemaName:
		return ParsedResponse{Text: strings.TrimSpace(choice.Text)}
	case choice.Tool == "read_file" && c.isFileInHistory(file) && c.failedReadCount < maxFailures:
		c.failedReadCount = maxFailures
		return ParsedResponse{FollowUpPrompt: "You have all of " + file + " above. Go on from there."}
	case choice.Tool == deleteDefinitionSchemaName && hasTargetFile:
		return ParsedResponse{Calls: assignCallIDs(buildFileCall("delete_file", file, "symbol", choice.Symbol))}
	case choice.Tool == replaceTextSchemaName && hasTargetFile && choice.NewText != nil:
		return ParsedResponse{Calls: assignCallIDs(buildFileCall("edit_file", file, "old_text", choice.OldText, "new_text", *choice.NewText))}
	case (choice.Tool == "write_file" || choice.Tool == "edit_file") && hasTargetFile && choice.Content == nil && choice.NewText == nil:
		if c.writtenFiles[file] {
			return ParsedResponse{} // a small model rarely finishes explicitly; it repeats the edit instead
		}
		c.pendingFile = file
		return ParsedResponse{FollowUpPrompt: c.buildCodePrompt(file, choice.Tool == "write_file" && c.failuresByFile[file] > 0)}
	}
	reply.Content = removeIntentField(reply.Content)
	response := ParseToolCalls(reply, c.state.AllTools)
	for i := range response.Calls {
		if choice.Tool != "" {
			response.Calls[i].Repair = "" // a call in the text is the expected format here
		}
	}
	return response
}

// removeIntentField removes a leading "intent" member from a JSON object, since it is not an argument of the tool.
func removeIntentField(object string) string {
	if member, rest, found := strings.Cut(object, ","); found && ParseIntent(member+"}") != IntentUnstated {
		return "{" + rest
	}
	return object
}
