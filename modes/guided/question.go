package guided

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const (
	maxQuestionTokens  = 80
	maxNamedFileTokens = 400 // beside a suspect's code
	maxDiffTokens      = 300
	maxInputBytes      = 600
	maxSchemaNames     = 24
)

const questionPrompt = `You are a programming tutor. Ask one short question about a value in the learner's code, which they answer by running it. Never suggest a change.
Reply in JSON: "name" is the variable or function to look at, and "question" is in %s and mentions that name, like these:
%s`

// askQuestion requests a question about the current level. It returns a built-in one unless the model's is valid.
func (t *tutor) askQuestion(ctx context.Context, request requestKind) (string, error) {
	code, names := t.describeCode()
	if len(names) == 0 || t.fixedQuestion != "" {
		return t.buildQuestion(""), nil
	}
	nameField := schemaField{name: "name"}
	if len(names) <= maxSchemaNames {
		nameField.values = names
	}
	output, err := t.requestFields(ctx, fmt.Sprintf(questionPrompt, t.catalog.name, t.catalog.examples),
		code+t.describeSituation(request), maxQuestionTokens, nameField, schemaField{name: "question"})
	if err != nil {
		return "", err
	}
	quotable := slices.Concat([]string{code}, listCurrentLines(t.changes.diff))
	if e := t.state.Evidence; e != nil {
		quotable = append(quotable, e.Test, e.Assertion, e.Expected, e.Actual)
	}
	filter := questionFilter{catalog: t.catalog, code: newAllowlist(quotable...), names: names}
	question, isValid := filter.validateQuestion(extractFirstQuestion(output.Question))
	if !isValid || t.state.history.countAsked(question) > 0 {
		t.result.Withheld = t.result.Withheld || !isValid && output.Question != ""
		return t.buildQuestion(output.Name), nil
	}
	t.result.IsModelQuestion = true
	return question, nil
}

// describeCode returns the code that the model may read at the current level, and the identifiers that a question may be about.
func (t *tutor) describeCode() (code string, names []string) {
	isAboutSuspect := t.suspect != nil && t.state.Level > levelSymptom
	isAboutTest := t.hasRanking() && t.state.Level == levelSymptom
	for _, file := range t.Material.Files {
		text := file.Text
		if isAboutSuspect || isAboutTest {
			if !slices.Contains(t.Material.NamedPaths, file.Path) {
				continue
			}
			text = repomap.TruncateToTokens(text, maxNamedFileTokens)
		}
		code += "File " + file.Path + ":\n" + strings.TrimRight(text, "\n") + "\n\n"
		names = append(names, listIdentifiers(file.Path, text)...)
	}
	switch {
	case isAboutSuspect:
		code += "File " + t.suspect.Path + ":\n" + t.suspect.formatExcerpt() + "\n"
		if t.state.Level == levelFunction {
			names = append(names, t.suspect.getShortName())
		}
		for _, line := range t.listDiscussedLines() {
			if strings.Contains(code, formatValue(line.text)) {
				names = append(names, line.names...)
			}
		}
	case isAboutTest:
		names = append(names, listCalledNames(t.state.Evidence.Assertion)...)
	case len(names) == 0 && quotesCode(t.formatLearnerText()):
		code = "The learner's code:\n" + textedit.TruncateMiddle(t.formatLearnerText(), 4*maxInputBytes) + "\n\n"
		names = listCalledNames(code)
	}
	slices.Sort(names)
	return code, slices.Compact(names)
}

// describeSituation returns the test result, the learner's edits and input, and last the instruction, which small models weigh most.
func (t *tutor) describeSituation(request requestKind) string {
	var text strings.Builder
	writeField := func(label, value string) {
		if value != "" {
			text.WriteString(label + value + "\n")
		}
	}
	if e := t.state.Evidence; e.isFailure() {
		writeField("Failing test: ", e.Test)
		writeField("Assertion: ", e.Assertion)
		writeField("Expected: ", e.Expected)
		writeField("Actual: ", e.Actual)
	}
	writeField("The learner has changed:\n", repomap.TruncateToTokens(t.changes.diff, maxDiffTokens))
	if request == requestDebug && !IsCommand(t.Input) {
		writeField("You asked: ", t.state.OpenQuestion)
		writeField("The learner says: ", textedit.TruncateMiddle(t.Input, maxInputBytes))
	}
	topic := "their code"
	switch {
	case t.state.Level == levelSymptom && t.hasRanking():
		topic = "the assertion"
	case t.state.Level == levelSymptom || t.suspect == nil:
	case t.state.Level == levelFunction || len(t.suspect.focusLines) == 0:
		topic = formatInlineCode(t.suspect.getShortName())
	default:
		topic = "line"
		for _, line := range t.suspect.focusLines {
			topic += fmt.Sprintf(" %d,", line.number)
		}
		topic = strings.TrimSuffix(topic, ",")
	}
	return text.String() + "Ask in " + t.catalog.name + " about " + topic + "."
}

// listIdentifiers returns the identifiers in text or, if the language of path has no grammar, its words.
func listIdentifiers(path, text string) []string {
	if !syntax.HasGrammar(path) {
		return splitWords(text)
	}
	file := syntax.Parse(path, text)
	defer file.Close()
	names, _ := file.ListReferences(syntax.Span{End: len(text)})
	return names
}

// listCalledNames returns the names that precede a parenthesis in text, a fragment in any
// language. The functions of test frameworks are not the learner's code, and are omitted.
func listCalledNames(text string) (names []string) {
	tokens := getTokenPattern().FindAllString(text, -1)
	for i, token := range tokens[:max(0, len(tokens)-1)] {
		isAssertion := slices.ContainsFunc([]string{"assert", "expect", "equal", "error", "fatal", "raises"},
			func(part string) bool { return strings.Contains(strings.ToLower(token), part) })
		if tokens[i+1] == "(" && strings.ContainsFunc(token, isWordRune) && !isAssertion {
			names = append(names, token)
		}
	}
	return names
}
