package guided

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

// requestKind is what the learner asks for.
type requestKind string

const (
	requestDebug      requestKind = "debug"
	requestHint       requestKind = "hint"
	requestNext       requestKind = "next"
	requestSolution   requestKind = "solution"
	requestDefinition requestKind = "definition"
)

const maxClassificationTokens = 40

const classificationPrompt = `Classify a learner's message to a programming tutor. Reply in JSON.
"language": the English name of the language that the message is written in, such as French
"request":
debug: asks why their code or test fails, or reports a value or an edit
hint: is lost or stuck, or asks for a hint or where to look
next: says that the bug is in another function
solution: asks for the fix or for code
definition: names a programming term and asks what it means`

// classifyInput returns the learner's request, and the language that the model states, if any.
func (t *tutor) classifyInput(ctx context.Context) (request requestKind, language string, err error) {
	switch t.Input {
	case HintCommand:
		return requestHint, "", nil
	case NextCommand:
		return requestNext, "", nil
	case CheckCommand, RecapCommand:
		return requestDebug, "", nil
	}
	kinds := []string{string(requestDebug), string(requestHint), string(requestSolution), string(requestDefinition)}
	if t.state.Level > levelSymptom {
		kinds = append(kinds, string(requestNext))
	}
	output, err := t.requestFields(ctx, classificationPrompt, "Message: "+textedit.TruncateMiddle(t.Input, maxInputBytes), maxClassificationTokens,
		schemaField{name: "language"}, schemaField{"request", kinds})
	if request = requestKind(output.Request); !slices.Contains(kinds, output.Request) || request == requestDefinition && quotesCode(t.Input) {
		request = requestDebug
	}
	return request, output.Language, err
}

// schemaField is a required string property. If values is not empty, it is an enumeration.
type schemaField struct {
	name   string
	values []string
}

// buildSchema writes the properties in the given order, which is the order in which the model decodes them.
func buildSchema(fields []schemaField) json.RawMessage {
	var properties, names []string
	for _, field := range fields {
		constraint := ""
		if values, err := json.Marshal(field.values); err == nil && len(field.values) > 0 {
			constraint = `,"enum":` + string(values)
		}
		properties = append(properties, fmt.Sprintf(`%q:{"type":"string"%s}`, field.name, constraint))
		names = append(names, fmt.Sprintf("%q", field.name))
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`, strings.Join(properties, ","), strings.Join(names, ","))
}

// requestFields sends one request without tools. A truncated response yields no field.
func (t *tutor) requestFields(ctx context.Context, systemPrompt, message string, maxTokens int, fields ...schemaField) (modelOutput, error) {
	t.OnRequest()
	response, err := t.Model.StreamChat(ctx, llm.Request{
		Messages:  []llm.Message{llm.NewSystemMessage(systemPrompt), llm.NewUserMessage(message)},
		Schema:    buildSchema(fields),
		MaxTokens: maxTokens, Temperature: 0.2,
	})
	if err != nil {
		return modelOutput{}, err
	}
	if t.result.Usage = response.Usage; response.IsTruncated {
		return modelOutput{}, nil
	}
	return parseModelOutput(response.Content), nil
}
