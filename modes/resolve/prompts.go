package resolve

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/textedit"
)

const (
	promptContextLines = 2
	maxSubjectBytes    = 80

	// The instructions are in the system prompt, which the server caches. The sides are called A and B, so that their order can be reversed.
	introduction = "You resolve git merge conflicts. Two branches, A and B, changed the same base lines. "
	choicePrompt = introduction + "If the changes are independent, keep both. If they are alternatives, keep the one that is newer or more complete. " +
		`When asked which to keep, reply {"keep":"A"}, {"keep":"B"} or {"keep":"both"}.`
	choiceQuestion = "Keep which?"
	choiceSchema   = `{"type":"object","properties":{"keep":{"type":"string","enum":["A","B","both"]}},"required":["keep"]}`
	writePrompt    = introduction + "Write the base lines once, with the changes of both A and B in them. Reply with one code block and nothing else."
	writeQuestion  = "The base with both changes:"
)

// question is what the model is shown of one chunk.
type question struct {
	Versions
	path    string
	before  []string
	history History
}

func (q question) swapSides() question {
	q.Versions, q.history = q.Versions.swapSides(), History{q.history.Theirs, q.history.Ours}
	return q
}

func (q question) formatMessages(systemPrompt, instruction string) []llm.Message {
	var text strings.Builder
	writeSection := func(title string, lines []string) {
		if len(lines) == 0 {
			fmt.Fprintf(&text, "%s: no lines\n", title)
		} else {
			fence := buildFence(lines)
			fmt.Fprintf(&text, "%s:\n%s\n%s%[2]s\n", title, fence, joinItems(lines))
		}
	}
	formatTitle := func(name string, subjects []string) string {
		if len(subjects) == 0 {
			return name
		}
		return name + " (" + textedit.TruncateLine(secrets.MaskText(strings.Join(subjects, "; ")), maxSubjectBytes) + ")"
	}
	if !isBlank(joinItems(q.before)) {
		writeSection("In "+q.path+", after", q.before)
	} else {
		text.WriteString("In " + q.path + "\n")
	}
	writeSection("Base", q.Base)
	writeSection(formatTitle("A", q.history.Ours), q.Ours)
	writeSection(formatTitle("B", q.history.Theirs), q.Theirs)
	return []llm.Message{llm.NewSystemMessage(systemPrompt), llm.NewUserMessage(strings.ToValidUTF8(secrets.MaskText(text.String()), "\uFFFD") + instruction)}
}

// buildFence returns a code fence that does not occur in lines.
func buildFence(lines []string) string {
	fence := "```"
	for strings.Contains(joinItems(lines), fence) {
		fence += "`"
	}
	return fence
}

func (q question) newChoiceRequest() llm.Request {
	return llm.Request{Messages: q.formatMessages(choicePrompt, choiceQuestion), Schema: json.RawMessage(choiceSchema), MaxTokens: 30,
		ShouldStopStream: func(content string) bool { return parseChoice(content) != "" }}
}

func (q question) newWriteRequest() llm.Request {
	maxTokens := llm.EstimateTokens(joinItems(slices.Concat(q.Ours, q.Theirs))) + 30
	return llm.Request{Messages: q.formatMessages(writePrompt, writeQuestion), MaxTokens: maxTokens,
		ShouldStopStream: func(content string) bool {
			_, isClosed := ExtractCodeBlock(content[:strings.LastIndexByte(content, '\n')+1])
			return isClosed || llm.EstimateTokens(content) > maxTokens // MaxTokens is raised for a model that can reason
		}}
}

// parseChoice returns "A", "B" or "both", or "" if content is not an answer to choiceQuestion.
func parseChoice(content string) string {
	var answer struct{ Keep string }
	_ = json.NewDecoder(strings.NewReader(content[max(strings.IndexByte(content, '{'), 0):])).Decode(&answer) // leaves Keep empty
	if !slices.Contains([]string{"A", "B", "both"}, answer.Keep) {
		return ""
	}
	return answer.Keep
}

// ExtractCodeBlock returns the normalized lines of the first code block in content, or all lines if it has none.
func ExtractCodeBlock(content string) (lines []string, isClosed bool) {
	lines = normalizeLines(splitLines(content))
	start := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "```") })
	if start < 0 {
		return lines, false
	}
	fence, lines := lines[start][:len(lines[start])-len(strings.TrimLeft(lines[start], "`"))], lines[start+1:]
	if end := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == fence }); end >= 0 {
		return lines[:end], true
	}
	return lines, false
}
