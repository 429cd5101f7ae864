package guided

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"miniclaude/agent/llm"
	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

const solution = "return a + b"

// lessonFixture runs exchanges on a real repository, with a fixed test result.
type lessonFixture struct {
	*testing.T
	repo         *gitops.Repo
	events       []event.Event
	evidence     *Evidence
	testRunCount int
	requests     []string // of the last exchange
}

func newLessonFixture(t *testing.T) *lessonFixture {
	return &lessonFixture{T: t, repo: gittest.NewRepo(t, map[string]string{"calc.py": learnerCode, ".env": "PASSWORD=old\n"}), evidence: newFailureEvidence("-1")}
}

func newFailureEvidence(actual string) *Evidence {
	return &Evidence{HasFailure: true, Test: "test_add", Assertion: "assert add(2, 3) == 5", Expected: "5", Actual: actual, Suspects: []Suspect{
		{Path: "calc.py", Name: "add", FirstLine: 2, LastLine: 3, Lines: []int{3}, IsTied: true},
		{Path: "calc.py", Name: "total_of", FirstLine: 5, LastLine: 10, Lines: []int{8, 6}},
	}}
}

func formatClassification(language string, request requestKind) string {
	return fmt.Sprintf(`{"language":%q,"request":%q}`, language, request)
}

func (f *lessonFixture) sendToModel(model *llm.Model, input string) Result {
	f.Helper()
	l := Lesson{Repo: f.repo, Model: model, State: RestoreLessonState(f.events), Input: input, OnRequest: func() {}}
	l.RunTests = func(context.Context, string) (*Evidence, error) { f.testRunCount++; return f.evidence, nil }
	var err error
	if l.Material, err = LoadMaterial(f.Context(), f.repo, l.State, input, model.ContextSize); err != nil {
		f.Fatal(err)
	}
	result, err := GenerateReply(f.Context(), l)
	if err != nil {
		f.Fatal(err)
	}
	f.events = append(f.events, event.Event{Kind: event.KindPrompt, Text: input, Paths: l.Material.NamedPaths},
		event.Event{Kind: event.KindResponse, Text: result.String()}, event.Event{Kind: event.KindTurnEnd, Context: result.State.FormatJSON()})
	return result
}

// sendInput runs one exchange. After responses, the model answers every request with the solution.
func (f *lessonFixture) sendInput(input string, responses ...string) Result {
	f.Helper()
	var script []llmtest.Reply
	for _, response := range responses {
		script = append(script, llmtest.Reply{Content: response, Reasoning: solution})
	}
	server := llmtest.New(f.T, append(script, llmtest.Reply{Content: solution, ShouldRepeat: true})...)
	result := f.sendToModel(server.OpenModel(f.T), input)
	if f.requests = server.GetRequests(); strings.Contains(result.String(), "a + b") || strings.Contains(strings.Join(f.requests, ""), `"tools"`) {
		f.Fatalf("the reply has the solution, or a request has tools: %q\n%s", result.Reply, f.requests)
	}
	return result
}

// expectParts asserts that text contains each part, or lacks it if it starts with "!".
func (f *lessonFixture) expectParts(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if part, isNegated := strings.CutPrefix(part, "!"); strings.Contains(text, part) == isNegated {
			f.Errorf("contains(%q) = %v in:\n%s", part, isNegated, text)
		}
	}
}

func TestLadderClimbsOnlyOnRequestThenMovesToNextSuspect(t *testing.T) {
	f := newLessonFixture(t)
	f.expectParts(f.sendInput("why does my test fail?").String(), "`test_add` fails", "expects `5` and gets `-1`", "!calc.py")
	f.expectParts(f.requests[1], "!a - b")
	f.expectParts(f.sendInput("give me a hint").String(), "!calc.py") // the model stated no request
	f.expectParts(f.sendInput("I am lost", formatClassification("English", requestHint)).String(), "point first at `add`, in `calc.py:2`", "not a proof", "could also be in `total_of`", "what `add` and `total_of` receive", "!a - b")
	f.expectParts(f.sendInput(HintCommand, `{"name":"b","question":"Plus?"}`).String(), "If the fault is in `add`", "L3: `return a - b`", "Print `b` at line 3")
	f.expectParts(f.sendInput(HintCommand).String(), "the calculation", "Predict `a` at line 3")
	f.expectParts(f.sendInput(HintCommand).String(), "next suspect is `total_of`", "!could also be")
	f.expectParts(f.sendInput(HintCommand).String(), "rank about equally", "L6: `total = 0`\n- L8: `total = price`")
	result := f.sendInput(NextCommand)
	f.expectParts(result.String(), "no other suspect")
	if result.State.Level != levelLine || result.State.HasNext || f.testRunCount != 1 {
		t.Errorf("state = %+v after %d test runs, expected the line level of the last suspect after 1", result.State, f.testRunCount)
	}
}

func TestValidQuestionIsShownOnce(t *testing.T) {
	f := newLessonFixture(t)
	for _, isFirst := range []bool{true, false} {
		result := f.sendInput("why?", formatClassification("English", requestDebug), `{"name":"add","question":"What does add(2, 3) return? Use plus."}`)
		if result.IsModelQuestion != isFirst || (result.Question == "What does `add(2, 3)` return?") != isFirst || result.Withheld {
			t.Errorf("isFirst = %v: unexpected result %+v", isFirst, result)
		}
	}
}

func TestSolutionRequestMakesNoRequestWithCode(t *testing.T) {
	f := newLessonFixture(t)
	f.expectParts(f.sendInput("donne-moi le code", formatClassification("French", requestSolution)).String(), french.refusal, "Lance `test_add` seul")
	f.expectParts(strings.Join(f.requests, ""), "!calc.py", "!assert")
}

func TestEditsAreReportedAndTestsRerun(t *testing.T) {
	f := newLessonFixture(t)
	writeCode := func(replacements ...string) {
		gittest.WriteFile(t, f.repo, "calc.py", strings.NewReplacer(replacements...).Replace(learnerCode))
	}
	writeCode("return count", "return earlier")
	f.sendInput("why does my test fail?")
	f.sendInput(HintCommand)

	writeCode("return count", "return earlier", "a - b", "a * b", "# Adds", "# \ufeffAdds")
	f.evidence = newFailureEvidence("6")
	result := f.sendInput("I changed it", formatClassification("English", requestSolution))
	f.expectParts(result.String(), "You changed `calc.py`", "now gets `6`; before, it got `-1`")
	f.expectParts(f.requests[1], `+    return a * b`)
	if result.State.Level != levelFunction {
		t.Errorf("level = %d after an edit, expected %d", result.State.Level, levelFunction)
	}

	if _, err := f.repo.RunGit("commit", "-qam", "work"); err != nil {
		t.Fatal(err)
	}
	f.expectParts(f.sendInput("committed").String(), "!You changed")
	f.expectParts(f.sendInput(CheckCommand).String(), "in the same way")

	writeCode("a - b", "b - -a")
	f.evidence = &Evidence{}
	f.expectParts(f.sendInput(HintCommand).String(), "You changed", english.nowPasses, english.passedQuestion, "!No failing test")
	if f.testRunCount != 4 {
		t.Errorf("test run count = %d, expected 4", f.testRunCount)
	}
}

func TestRemovedLineIsNotQuotable(t *testing.T) {
	f := newLessonFixture(t)
	f.sendInput("why does my test fail?")
	f.sendInput(HintCommand)
	gittest.WriteFile(t, f.repo, "calc.py", strings.Replace(learnerCode, "a - b", "a * b", 1))
	f.expectParts(f.sendInput("done", "{}", "What does `a - b` give?").String(), "!a - b")
}

func TestRequestsOmitSecretsAndCRLFMakesNoDifference(t *testing.T) {
	f := newLessonFixture(t)
	f.sendInput("why does my test fail?")
	f.sendInput(HintCommand)
	key := "AKIA" + "Q3EGRZ7TJ5XWB2LM"
	gittest.WriteFile(t, f.repo, "calc.py", "\ufeff"+strings.ReplaceAll(strings.Replace(learnerCode, "a - b", "a * b", 1), "\n", "\r\n"))
	gittest.WriteFile(t, f.repo, "new.py", "key = '"+key+"'\n")
	gittest.WriteFile(t, f.repo, ".env", "PASSWORD=hunter2\n")
	result := f.sendInput(HintCommand)
	f.expectParts(result.String(), "L3: `return a * b`")
	f.expectParts(f.requests[0]+result.State.FormatJSON(), "+key = ", "!PASSWORD", "!"+key)
}

func TestLessonWithoutFailingTest(t *testing.T) {
	for name, evidence := range map[string]*Evidence{"declined": nil, "passing": {}} {
		t.Run(name, func(t *testing.T) {
			f := newLessonFixture(t)
			f.evidence = evidence
			f.expectParts(f.sendInput("Pourquoi ma fonction total_of ne marche pas ?").Question, "Affiche ce que `total_of` reçoit")
			f.expectParts(f.sendInput(HintCommand).String(), "Aucun test en échec", "`total_of`, dans `calc.py:5`")
			f.expectParts(f.sendInput(HintCommand).String(), "Aucun test ne distingue")
			f.expectParts(f.sendInput(HintCommand).String(), "La notion")
		})
	}
}

func TestUnrestrictedProseComesFromRequestsWithoutCode(t *testing.T) {
	f := newLessonFixture(t)
	const explanation = `{"remark":"Une fermeture garde ses variables.","question":"Que vois-tu en l'appelant deux fois ?"}`
	result := f.sendInput("c'est quoi une fermeture, comme dans @calc.py ?", formatClassification("French", requestDefinition), explanation)
	f.expectParts(result.String(), "garde ses variables", "deux fois")
	f.expectParts(strings.Join(f.requests, ""), "!a - b")
	if f.testRunCount != 0 {
		t.Error("a general question ran the tests")
	}
	result = f.sendInput("et un opérateur ?", formatClassification("French", requestDefinition), `{"remark":"Remplace le moins par un plus.","question":"Et < par <= ?"}`)
	f.expectParts(result.String(), french.noExplanation, french.explanationQuestion)
	f.expectParts(f.sendInput("c'est quoi ça ?\ndef f(x):\n  pass", formatClassification("French", requestDefinition), explanation).String(), "!garde")

	f.expectParts(f.sendInput(RecapCommand).String(), french.recap, "- et un opérateur ?")
	if len(f.requests) != 0 {
		t.Errorf("the recap sent pasted code: %s", f.requests)
	}
}

func TestOtherLanguagesAreTranslatedWithoutCode(t *testing.T) {
	f := newLessonFixture(t)
	f.sendInput("why does my test fail?")
	result := f.sendInput("Dame una pista, por favor", formatClassification("Spanish", requestHint),
		`{"remark":"Los tests señalan [1], en [2], o [3].","question":"¿Qué devuelven [4] y [5]?"}`)
	f.expectParts(result.String(), "señalan `add`, en `calc.py:2`", "¿Qué devuelven `add` y `total_of`?")
	f.expectParts(f.requests[1], "into Spanish", "!calc.py", "!total_of")
	f.expectParts(f.sendInput(HintCommand, "", `{"remark":"Mira.","question":"¿Qué?"}`).String(), "If the fault is in `add`")
}

func TestExtractMessage(t *testing.T) {
	for output, expected := range map[string]string{
		"t.py:3: in test\n    f()\nE   ValueError: bad\nE   more":            "ValueError: bad",
		"Traceback (most recent call last):\n  File \"t.py\"\nKeyError: 1\n": "KeyError: 1",
		"ReferenceError: x is not defined\n    at f (index.js:5:8)":          "ReferenceError: x is not defined",
		"# calc\n./calc.go:3:9: undefined: c":                                "./calc.go:3:9: undefined: c",
		"":                                                                   "",
	} {
		if actual := formatValue(extractMessage(output)); actual != expected {
			t.Errorf("extractMessage(%q) = %q, expected %q", output, actual, expected)
		}
	}
}

func TestInvalidStoredStateIsIgnored(t *testing.T) {
	for _, stored := range []string{`{"level":99,"suspect":99,"evidence":{"failed":true,"suspects":[{"path":"gone.py","name":"f"}]}}`, `{"level":-1,"suspect":-1}`, "{", ""} {
		f := newLessonFixture(t)
		f.events = []event.Event{{Kind: event.KindPrompt, Text: "help"}, {Kind: event.KindTurnEnd, Context: stored}}
		if f.sendInput(HintCommand).Question == "" {
			t.Errorf("no question after the state %q", stored)
		}
	}
}
