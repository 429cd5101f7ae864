package protocol

import (
	"encoding/json"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

// Intent is the kind of task, as the model states it in a schema field. It is never inferred from the task's wording.
type Intent string

// The values of the "intent" field.
const (
	IntentUnstated Intent = ""
	IntentQuestion Intent = "question"
	IntentChange   Intent = "change_code"
	IntentAddTests Intent = "write_tests"
	IntentFixTests Intent = "fix_failing_tests"
	IntentRename   Intent = "rename"
	IntentDelete   Intent = "delete"
	IntentRun      Intent = "run_command"
)

var allIntents = []Intent{IntentQuestion, IntentChange, IntentAddTests, IntentFixTests, IntentRename, IntentDelete, IntentRun}

// changeSynonyms also mean IntentChange. Without them, a small model states a test intent for a bug report or a function to write.
var changeSynonyms = []Intent{"implement", "fix_bug"}

// intentDefinitions defines allIntents for the model. The general value is last, or a small model chooses it for every change.
const intentDefinitions = `"intent" is the first that fits the task, in any language: "question" (wants only an answer), "delete" (remove a file or function), ` +
	`"rename", "write_tests" (asks to add tests or coverage), "implement" (write a function), "fix_failing_tests" (says that tests fail), "fix_bug", "run_command", "change_code" (any other change).`

// RequiresChange reports whether a task with this intent is incomplete until a file changes.
func (i Intent) RequiresChange() bool {
	return i != IntentUnstated && i != IntentQuestion && i != IntentRun
}

// ParseIntent returns the "intent" field of the JSON object in content, or IntentUnstated if it is absent or invalid.
func ParseIntent(content string) Intent {
	var reply struct{ Intent Intent }
	switch {
	case json.Unmarshal([]byte(content), &reply) != nil:
	case slices.Contains(changeSynonyms, reply.Intent):
		return IntentChange
	case slices.Contains(allIntents, reply.Intent):
		return reply.Intent
	}
	return IntentUnstated
}

func formatIntentProperty(intents []Intent) string {
	if slices.Contains(intents, IntentChange) {
		intents = slices.Concat(intents, changeSynonyms)
	}
	values, _ := json.Marshal(intents)
	return `"intent":{"enum":` + string(values) + "}"
}

// BuildIntentRequest returns a request for the intent of task. It extends conversation, which must end
// with an assistant message or a tool result, so that the server's prompt cache stays valid.
func BuildIntentRequest(conversation llm.Request, task string) llm.Request {
	builder := messageBuilder{messages: conversation.Messages}
	if task = textedit.TruncateMiddle(task, 1000); len(builder.messages) == 0 { // the definitions come first, so they stay cached
		builder.messages = []llm.Message{llm.NewSystemMessage(`Classify the user's message. Reply with {"intent":...}. ` + intentDefinitions), llm.NewUserMessage(task)}
	} else {
		builder.appendUserText("Classify this message of the user:\n"+task+"\n\nReply with {\"intent\":...}. "+intentDefinitions, true)
	}
	return llm.Request{Messages: builder.messages, Tools: conversation.Tools, MaxTokens: 30,
		Schema: json.RawMessage(formatObjectSchema([]string{formatIntentProperty(allIntents)}, []string{"intent"}))}
}

// BuildChangeRequest returns a request that asks whether task permits changing files. previousAnswer may be "".
func BuildChangeRequest(previousAnswer, task string) llm.Request {
	text := "A user wrote to a coding assistant:\n" + textedit.TruncateMiddle(task, 1000)
	if previousAnswer != "" {
		text += "\n\nThe assistant's previous message:\n" + textedit.TruncateMiddle(previousAnswer, 400)
	}
	text += "\n\nReply {\"user_wants\":\"action\"} if the user asks for or agrees to a change, however politely, or reports a bug. " +
		`Reply {"user_wants":"information"} if the user only asks to be told something.`
	return llm.Request{Messages: []llm.Message{llm.NewUserMessage(text)}, MaxTokens: 30,
		Schema: json.RawMessage(formatObjectSchema([]string{`"user_wants":{"enum":["action","information"]}`}, []string{"user_wants"}))}
}

// IsChangeDenied reports whether content, the reply to BuildChangeRequest, says that the task asks only for information.
func IsChangeDenied(content string) bool {
	var reply struct {
		UserWants string `json:"user_wants"`
	}
	return json.Unmarshal([]byte(content), &reply) == nil && reply.UserWants == "information"
}

// formatObjectSchema returns the schema of an object with exactly the given properties, each a JSON member.
func formatObjectSchema(properties, required []string) string {
	requiredJSON, _ := json.Marshal(required)
	properties = slices.DeleteFunc(properties, func(property string) bool { return property == "" })
	return `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":` + string(requiredJSON) + `,"additionalProperties":false}`
}
