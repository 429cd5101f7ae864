package candidate

import (
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

func newTestFunction(filePath, source string) *function {
	return newFunction(faultloc.Suspect{Path: filePath, FirstLine: 1, LastLine: textedit.CountLines(source)}, source)
}

func TestTokenEditsRejoinTheLine(t *testing.T) {
	for _, test := range []struct{ name, marked, token, expected string }{ // | marks the offset
		{"operator", "\tif a| <= b {\n", " <", "\tif a < b {\n"},
		{"operator without a space", "\tif a| <= b {\n", "<", "\tif a < b {\n"},
		{"operator within a token", "x = f(a|)-1\n", ")+", "x = f(a)+1\n"},
		{"inserted negation", "    if| ready:\n", " not", "    if not ready:\n"},
		{"inserted negation after a bracket", "  if| (ready) {\n", " (!", "  if (!ready) {\n"},
		{"deleted negation", "  if| (!ready) {\n", " (ready", "  if (ready) {\n"},
		{"deletion before the start of a name", "    x = a is| not UNSET\n", " UN", "    x = a is UNSET\n"},
		{"deleted term", "    return size| + 1\n", "\n", "    return size\n"},
		{"start of a name", "    return| lower\n", " up", "    return upper_bound\n"},
		{"end of a name", "    return upper|_limit\n", "_bound", "    return upper_bound\n"},
		{"shorter name", "    return| items_seen\n", " items", "    return items\n"},
		{"number", "    n = |1\n", "0", "    n = 0\n"},
		{"non-ASCII name", "    return| début\n", " clé", "    return clé\n"},
	} {
		head, rest, _ := strings.Cut(test.marked, "|")
		edits, _, _ := newVocabulary("lower upper_bound items ready clé").listTokenEdits(head+rest, len(head), []llm.TokenProbability{{Text: test.token, Probability: 0.5}})
		sortByScore(edits, func(edit scoredLine) float64 { return edit.score })
		if !slices.ContainsFunc(edits[:min(len(edits), 2)], func(edit scoredLine) bool { return edit.text == test.expected }) {
			t.Errorf("%s: the best edits are %v, expected %q", test.name, edits, test.expected)
		}
	}
}

func TestAgreementLowersTheScoreOfAlternatives(t *testing.T) {
	getScore := func(originalProbability float64) (score float64, isPreferred bool) {
		edits, _, isPreferred := vocabulary{}.listTokenEdits("a < b\n", 1, []llm.TokenProbability{{Text: " <", Probability: originalProbability}, {Text: " >", Probability: 0.1}})
		return edits[len(edits)-1].score, isPreferred
	}
	agreeing, isPreferredDespiteAgreement := getScore(0.9)
	surprised, isPreferred := getScore(0.01)
	if agreeing*4 > surprised || isPreferredDespiteAgreement || !isPreferred {
		t.Errorf("scores are %v and %v, preferences %v and %v", agreeing, surprised, isPreferredDespiteAgreement, isPreferred)
	}
}

func TestStatementEnd(t *testing.T) {
	for _, marked := range []string{ // | marks the end
		"\tx++\n|\ty++\n",
		"\t// why\n\tx++\n|",
		"\tif a {\n\t\tb()\n\t} else {\n\t\tc()\n\t}\n|\td()\n",
		"\tif a:\n\t\tb()\n|\tc",
		"\tif a:\n\t\tb()\n|def",
		"\tif a:\n\t\tb()\n",
	} {
		length, isComplete := findStatementEnd(strings.Replace(marked, "|", "", 1), "\t")
		if expected := strings.Index(marked, "|"); isComplete != (expected >= 0) || isComplete && length != expected {
			t.Errorf("%q: length is %d, complete %v", marked, length, isComplete)
		}
	}
}

func TestSelectionRules(t *testing.T) {
	const (
		python = "def f(n):\n    if n > 5:\n        raise ValueError(n)\n    return g(n, 'old')\n"
		goCode = "func f(n int) error {\n\tif err := g(n); err != nil {\n\t\treturn err\n\t}\n\treturn nil\n}\n"
	)
	for _, test := range []struct{ source, old, replacement, expected string }{
		{python, "n > 5", "False", "constant"},
		{python, "n > 5", "n > 5 and False", "constant"},
		{python, "n > 5", "n != n", "constant"},
		{goCode, "err != nil", "false", "constant"},
		{goCode, "err != nil", "err != nil && false", "constant"},
		{python, "raise ValueError(n)", "pass", "swallows"},
		{python, "    return g(n, 'old')", "    try:\n        return g(n, 'old')\n    except Exception:\n        return n", "swallows"},
		{goCode, "return err", "return nil", "swallows"},
		{python, "n > 5", "n > 5 and n != 42", "special-cases"},
		{python, "    return g", "    if n:\n        return 'answer'\n    return g", "special-cases"},
		{python, "n > 5", "n > 42", ""},
		{python, "'old'", "'answer'", ""},
		{python, "n > 5", "n > 5 or n < 0", ""},
		{python, "n > 5", "n > 5 or n is True", ""},
		{goCode, "err != nil", "err == nil", ""},
	} {
		filePath := map[string]string{python: "a.py", goCode: "a.go"}[test.source]
		reason := findSuspiciousEdit(newTestFunction(filePath, test.source), strings.Replace(test.source, test.old, test.replacement, 1), `assert f(42) == "answer"`)
		if !strings.Contains(reason, test.expected) || (reason == "") != (test.expected == "") {
			t.Errorf("%q: reason is %q, expected %q", test.replacement, reason, test.expected)
		}
	}
}

func TestExecutedLinesFollowAnInsertion(t *testing.T) {
	lost, hasGain := compareExecutedLines("if a:\n  b()\nc()\n", "x = 1\nif x:\n  b()\nc()\n", []int{0, 1, 2}, []int{0, 1, 3})
	if !slices.Equal(lost, []string{"  b()\n"}) || hasGain {
		t.Errorf("lost lines are %q, gain is %v", lost, hasGain)
	}
}

func TestPromptsOfALongFunctionAreShortAndShareTheirStart(t *testing.T) {
	f := newTestFunction("a.py", "def f(n):\n    \"\"\""+strings.Repeat("Text.\n    ", 500)+"\"\"\"\n"+strings.Repeat("    n = step(n)\n", 1000))
	previous, restartCount := "", 0
	for number := 503; number <= f.LastLine; number++ {
		start, _ := f.findLine(number)
		prefix := f.formatPrefix(start)
		if !strings.HasPrefix(prefix, "def f(n):") || len(prefix) > maxCommentBytes+2*windowBytes+100 {
			t.Fatalf("the prefix of line %d is %q", number, prefix)
		}
		if !strings.HasPrefix(prefix, previous) {
			restartCount++
		}
		previous = prefix
	}
	if restartCount > 16 {
		t.Errorf("the cached prefix was invalidated %d times", restartCount)
	}
}

func FuzzEdits(f *testing.F) {
	f.Add("\tif a <= b { // é\n", "\tif !(a < b) {\n\tc\n", " <")
	f.Add("x", "", "\n\n")
	f.Fuzz(func(t *testing.T, before, after, token string) {
		for _, edits := range [][]textEdit{diffLines(before, after), diffLexemes(before, after)} {
			text := before
			for _, edit := range slices.Backward(edits) {
				text = edit.applyTo(text)
			}
			if text != after {
				t.Fatalf("edits %v give %q, expected %q", edits, text, after)
			}
		}
		line := before[:textedit.SkipLines(before, 1)]
		for _, offset := range listProbeOffsets(line, len(line)) {
			newVocabulary(after).listTokenEdits(line, offset, []llm.TokenProbability{{Text: token, Probability: 1}})
		}
		findStatementEnd(after, textedit.GetIndent(before))
	})
}
