package guided

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/textedit"
)

// The requests in this file yield unrestricted prose. None contains the learner's files,
// diff or test results, so the model cannot know the fix, in whatever language it writes.

const (
	maxProseTokens = 250
	maxRecapInputs = 5
)

const (
	explanationPrompt = `You are a programming tutor. Reply in JSON, in plain words, with no code.
"remark": explain the idea in two short sentences
"question": one question that the learner answers by running a small experiment`
	recapPrompt       = `You are a programming tutor, and the lesson is over. Reply in JSON. "remark": tell the learner in two sentences what they worked out themselves. No code, and nothing that they did not say.`
	translationPrompt = `Translate both fields of the JSON object. Keep each marker such as [1] unchanged, and add nothing.`
)

// quotesCode reports whether text may contain a listing, from which a model could derive the fix.
func quotesCode(text string) bool {
	return getFencePattern().MatchString(text) || strings.Contains(strings.TrimSpace(text), "\n") && strings.ContainsAny(text, "=({[")
}

// filterProse returns text, or "" if it has code that is not in quotable, or describes an edit.
func (t *tutor) filterProse(text string, quotable ...string) string {
	if newAllowlist(quotable...).findNewCode(text) != "" || containsEditPhrase(text) {
		t.result.Withheld = true
		return ""
	}
	return text
}

// explainConcept answers a general question.
func (t *tutor) explainConcept(ctx context.Context) (Reply, error) {
	output, err := t.requestFields(ctx, explanationPrompt, textedit.TruncateMiddle(t.Input, maxInputBytes)+"\nReply in "+t.state.Language+".",
		maxProseTokens, schemaField{name: "remark"}, schemaField{name: "question"})
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{t.filterProse(output.Remark, t.Input), t.filterProse(extractFirstQuestion(output.Question), t.Input)}
	if t.result.IsModelQuestion = reply.Question != ""; t.result.IsModelQuestion {
		return reply, nil
	}
	fallback, err := t.translateReply(ctx, Reply{t.catalog.noExplanation, t.catalog.explanationQuestion})
	return Reply{cmp.Or(reply.Remark, fallback.Remark), fallback.Question}, err
}

// buildRecap summarises the learner's last answers, or lists them if the model cannot.
func (t *tutor) buildRecap(ctx context.Context) (Reply, error) {
	inputs := t.state.history.listLearnerInputs()
	if len(inputs) < 2 {
		return t.translateReply(ctx, Reply{Remark: t.catalog.emptyRecap})
	}
	answers := slices.Clone(inputs[max(1, len(inputs)-maxRecapInputs):])
	listing := ""
	for _, answer := range answers {
		listing += "\n- " + formatValue(answer)
	}
	if !slices.ContainsFunc(answers, quotesCode) {
		output, err := t.requestFields(ctx, recapPrompt, "The learner said:"+listing+"\nReply in "+t.state.Language+".", maxProseTokens, schemaField{name: "remark"})
		if remark := t.filterProse(cmp.Or(output.Remark, output.Question), answers...); err != nil || remark != "" {
			return Reply{Remark: remark}, err
		}
	}
	heading, err := t.translateReply(ctx, Reply{Remark: t.catalog.recap})
	return Reply{Remark: heading.Remark + listing}, err
}

// translateReply translates reply if the learner's language has no catalog. The model gets a marker
// for each code span. If it loses a marker or adds code, reply is returned in English.
func (t *tutor) translateReply(ctx context.Context, reply Reply) (Reply, error) {
	if t.state.Language == t.catalog.name {
		return reply, nil
	}
	var restorePairs, removePairs []string
	insertMarkers := func(text string) string {
		return getInlineCodePattern().ReplaceAllStringFunc(text, func(code string) string {
			marker := fmt.Sprintf("[%d]", len(restorePairs)/2+1)
			restorePairs, removePairs = append(restorePairs, marker, code), append(removePairs, marker, " ")
			return marker
		})
	}
	message := fmt.Sprintf(`{"remark":%q,"question":%q}`, insertMarkers(reply.Remark), insertMarkers(reply.Question))
	output, err := t.requestFields(ctx, translationPrompt, message+"\nTranslate into "+t.state.Language+".", maxProseTokens, schemaField{name: "remark"}, schemaField{name: "question"})
	isValid := (output.Remark == "") == (reply.Remark == "") && (output.Question == "") == (reply.Question == "")
	for i := 0; i < len(restorePairs); i += 2 {
		isValid = isValid && strings.Count(output.String(), restorePairs[i]) == 1
	}
	if err != nil || !isValid || t.filterProse(strings.NewReplacer(removePairs...).Replace(output.Remark+" "+output.Question)) == "" {
		return reply, err
	}
	restorer := strings.NewReplacer(restorePairs...)
	return Reply{restorer.Replace(output.Remark), restorer.Replace(output.Question)}, nil
}
