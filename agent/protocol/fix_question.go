package protocol

import (
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

const maxQuotedTaskBytes = 300

// BuildFixQuestion returns a request whose reply IsFixAnswer if task, which is about failing tests, asks to have the code
// fixed. A 3B model answers this list of examples far more reliably than a schema with definitions, and in one token.
func BuildFixQuestion(task string) llm.TextRequest {
	const examples = `What does each message about failing tests ask for: fix (the code), explain, or update (the tests)?

"répare-moi ça": fix
"why does it crash?": explain
"the new behaviour is intended, adapt the tests": update
"--- FAIL: TestSum": fix
"that assertion is wrong, correct it": update
"could you make the tests pass?": fix
`
	// The user's words come before a log, or on the line after it.
	task = strings.TrimSpace(task)
	message, rest, _ := strings.Cut(task, "\n\n")
	if len(message) > maxQuotedTaskBytes || rest != "" {
		message = textedit.TruncateLine(message, maxQuotedTaskBytes) + " ... " + textedit.TruncateLine(task[strings.LastIndexByte(task, '\n')+1:], maxQuotedTaskBytes/2)
	}
	return llm.TextRequest{Prefix: examples + `"` + strings.Join(strings.Fields(message), " ") + `":`, MaxTokens: 1}
}

// IsFixAnswer reports whether content, the reply to BuildFixQuestion, asks for a fix.
func IsFixAnswer(content string) bool { return strings.TrimSpace(content) == "fix" }
