package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/toolcall"
	"miniclaude/tools"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/textedit"
)

// buildCodePrompt requests the code for file, or its whole content if isRewrite is set.
// It repeats the task, since a small model attends most to the latest text.
func (c *constrainedProtocol) buildCodePrompt(file string, isRewrite bool) string {
	goal := textedit.TruncateMiddle(c.state.Task, 400)
	if c.state.HasCheckFailure {
		goal = "Fix the failure above."
	} else if function := c.state.FailingFunctions[file]; function != "" { // otherwise a small model rewrites the first definition that it was shown
		goal += "\nThe error occurs in " + function + ". Start with that function."
	}
	formatInstruction := "Begin your reply with ```" + strings.TrimPrefix(path.Ext(file), ".") // otherwise a model that follows the system prompt continues in JSON
	content, isWhole, err := c.state.Workspace.AttachExcerpt(file, c.listTaskSymbols())
	isRewrite = isRewrite && isWhole
	c.isPendingFileMerged = err == nil && !isRewrite
	if err != nil {
		return fmt.Sprintf("%s\nWrite the content of %s. %s", goal, file, formatInstruction)
	}
	goal = c.formatMissingParts(file, content) + goal
	source, _ := c.state.ReadFileText(file)
	switch canMergeDefinitions := tools.CanMergeDefinitions(file, source); {
	case isRewrite || isWhole && !canMergeDefinitions:
		return fmt.Sprintf("%s\nWrite the whole new content of %s. %s", goal, file, formatInstruction)
	case !canMergeDefinitions:
		return fmt.Sprintf("%s\nWrite the lines of %s that you add or change, with two unchanged lines before and after them. %s", goal, file, formatInstruction)
	case filetype.DetectLanguage(file) == "Python" && !isWhole && strings.Contains(content, `"""`): // the merge keeps docstrings, and a model that copies one goes on copying
		return fmt.Sprintf("%s\nWrite the new version of the functions that you add or change, without their old docstrings, and nothing else. %s", goal, formatInstruction)
	}
	return fmt.Sprintf("%s\nWrite the new code for %s: only the functions that you add or change. %s", goal, file, formatInstruction)
}

// formatMissingParts returns the parts of an excerpt that the history lacks as a block, or "".
func (c *constrainedProtocol) formatMissingParts(file, content string) string {
	parts, _ := excerpt.SplitParts(content)
	switch missing := slices.DeleteFunc(slices.Clone(parts), c.state.History.HasText); len(missing) {
	case 0:
		return ""
	case len(parts):
	default:
		content = strings.Join(missing, "\n")
	}
	return FormatFileBlock(file, textedit.TruncateMiddle(content, 2*c.state.Workspace.GetMaxResultBytes())) + "\n\n"
}

// extractCodeBlock returns the first fenced block in text and whether it is closed.
// A fence with a language tag opens a nested block.
func extractCodeBlock(text string) (code string, closed bool) {
	_, rest, _ := strings.Cut(text, "```")
	prefix, body, _ := strings.Cut(rest, "\n")
	fence := "```" + prefix[:len(prefix)-len(strings.TrimLeft(prefix, "`"))]
	end, depth := 0, 1
	for line := range strings.Lines(body) {
		if language, isFence := strings.CutPrefix(line, fence); isFence && strings.TrimSpace(language) != "" {
			depth++
		} else if isFence && strings.HasSuffix(line, "\n") {
			depth--
		}
		if depth == 0 {
			return body[:end], true
		}
		end += len(line)
	}
	return "", false
}

func isMarkdown(file string) bool { return filetype.DetectLanguage(file) == "Markdown" }

// extractMarkdown returns the Markdown document in reply. Inner fences are ambiguous,
// so it extends to the last fence, or is the whole reply if no fence opens it.
func extractMarkdown(reply string) (document string, found bool) {
	intro, rest, fenced := strings.Cut(reply, "```")
	if intro = strings.TrimSpace(intro); !fenced || strings.Contains(intro, "\n") || strings.HasPrefix(intro, "#") {
		return strings.TrimSpace(reply) + "\n", strings.TrimSpace(reply) != ""
	}
	_, body, _ := strings.Cut(rest, "\n")
	end := strings.LastIndex(body, "\n```")
	return body[:end+1], end >= 0
}

// extractCodeFromCall returns the code in a reply that is a tool call instead of the requested block.
func extractCodeFromCall(reply string) (code string, found bool) {
	var knownTools toolcall.Registry
	for _, name := range []string{"edit_file", "write_file"} {
		knownTools.RegisterSchema(name, json.RawMessage(`{"properties":{"path":{},"content":{}},"required":["content"]}`))
	}
	firstCall, _, _ := strings.Cut(strings.TrimSpace(reply), "\n{\"tool\"")
	calls, _ := knownTools.ParseReply(toolcall.Reply{Content: firstCall})
	var arguments struct{ Content string }
	if !strings.HasPrefix(firstCall, "{") || len(calls) == 0 || calls[0].Err != nil || json.Unmarshal(calls[0].Arguments, &arguments) != nil {
		return "", false
	}
	return strings.Trim(arguments.Content, "\n") + "\n", true
}

// buildCallFromCode converts the reply to a code prompt for file into a tool call.
func (c *constrainedProtocol) buildCallFromCode(file, content string) toolcall.Call {
	code, closed := extractCodeBlock(content + "\n")
	if isMarkdown(file) {
		code, closed = extractMarkdown(content)
	}
	if callCode, found := extractCodeFromCall(content); found {
		code, closed = callCode, true
	}
	if !closed {
		call := buildFileCall("edit_file", file)
		call.Err = errors.New("the reply has no code block; choose the file again, then give its code between lines of ```")
		return call
	}
	if c.isPendingFileMerged {
		return buildFileCall("edit_file", file, "code", code)
	}
	return buildFileCall("write_file", file, "content", code)
}

// buildFileCall returns a call with file as its path argument, followed by the given pairs of a name and a value.
func buildFileCall(toolName, file string, namesAndValues ...string) toolcall.Call {
	arguments := `{"path":` + quoteJSON(file)
	for pair := range slices.Chunk(namesAndValues, 2) {
		arguments += "," + quoteJSON(pair[0]) + ":" + quoteJSON(pair[1])
	}
	return toolcall.Call{Name: toolName, Arguments: json.RawMessage(arguments + "}")}
}
