package review

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/gittest"
)

// proofCase is a change from old to new in source, a model that claims a bug there, and the test that it writes.
type proofCase struct {
	source, old, new, message, body string
	hasNoClaim, rejectsQuotes       bool
	expected                        Basis // "" if the test must prove nothing
}

func (c proofCase) runReview(t *testing.T, files map[string]string, sourcePath, checkCommand, headerEnd string) {
	files[sourcePath] = c.source
	repo := gittest.NewRepo(t, files)
	commitFiles(t, repo, cmp.Or(c.message, "Simplify"), map[string]string{sourcePath: strings.Replace(c.source, c.old, c.new, 1)})
	server := llmtest.New(t)
	server.RespondToText = func(string) llmtest.Reply { return llmtest.NewTextReply(headerEnd + c.body + "\n}\n") }
	server.Respond = func(request string) llmtest.Reply {
		switch {
		case strings.Contains(request, "Which quote") && c.rejectsQuotes:
			return llmtest.NewTextReply(`{"quote":0}`)
		case strings.Contains(request, "Which quote"):
			return llmtest.NewTextReply(`{"quote":1}`)
		case strings.Contains(request, "Write one short call"):
			return llmtest.NewTextReply(`{"call":"first([])"}`)
		case strings.Contains(request, `"verdict":{`) || c.hasNoClaim:
			return llmtest.NewTextReply(`{"findings":[],"verdict":"fine"}`)
		}
		lines := strings.Split(strings.TrimSpace(cmp.Or(c.new, c.old)), "\n")
		return buildClaimsReply(lines[len(lines)-1])
	}
	state, r := readRepositoryState(t, repo), runChecksOnRange(t, repo, "HEAD")
	executor, runCount := newTestExecutor(t, r, checkCommand), 0
	executor.OnProgress = func(string) { runCount++ }
	if err := cmp.Or(executor.ApproveCheck(t.Context()), r.RunModel(t.Context(), server.OpenModel(t), ModelOptions{Executor: executor})); err != nil {
		t.Fatal(err)
	}
	switch {
	case runCount == 0:
		t.Errorf("no sampled test ran; warnings = %q", r.Warnings)
	case c.expected == "" && len(r.Findings) > 0:
		t.Errorf("false proof: %s", r.Findings[0].Proof.FormatText())
	case c.expected != "" && (len(r.Findings) != 1 || r.Findings[0].Proof.Basis != c.expected || r.Findings[0].Proof.Output == ""):
		findings, _ := json.Marshal(r.Findings)
		t.Errorf("findings = %s, expected one with the basis %q", findings, c.expected)
	}
	if readRepositoryState(t, repo) != state {
		t.Error("the review changed the repository")
	}
}

func TestProofNeedsAnExpectationThatTheChangeKeeps(t *testing.T) {
	gittest.RequireTool(t, "pytest")
	const (
		guard        = "    if not items:\n        return -1\n"
		undocumented = "def first(items):\n" + guard + "    return items[0]\n"
		documented   = "def first(items):\n    \"\"\"Gets the first item. Returns -1 for no items.\"\"\"\n" + guard + "    return items[0]\n"
		body         = "    assert first([]) == -1"
		added        = "def half(n):\n    \"\"\"For example, half(8) is 4.\"\"\"\n    return n * 2\n"
	)
	for name, c := range map[string]proofCase{
		"doc comment":              {source: documented, old: "return -1", new: "return 0 + 0", body: body, expected: BasisDocComment},
		"quote does not apply":     {source: documented, old: "return -1", new: "return 0 + 0", body: body, rejectsQuotes: true},
		"message states the value": {source: documented, old: "return -1", new: "return 0 + 0", body: body, message: "Return 0 instead of -1"},
		"doc comment changes too":  {source: documented, old: "-1 for no items.\"\"\"\n" + guard, new: "0 for no items.\"\"\"\n    if not items:\n        return 0\n", body: body},
		"only the old code":        {source: undocumented, old: "return -1", new: "return 0 + 0", body: body},
		"wrong expectation":        {source: documented, old: "return -1", new: "return -1 + 0", body: "    assert first([5]) == -1"},
		"caller":                   {source: undocumented + "def is_empty(x):\n    return first(x) == -1\n", old: "return -1", new: "return 0 + 0", body: body, expected: BasisCaller},
		"commit message":           {source: undocumented, old: "return -1", new: "return 0 + 0", body: body, message: "Tidy. No items still give -1.", expected: BasisCommitMessage},
		"crash":                    {source: undocumented, old: guard, body: "    assert first([]) == 99", expected: BasisCrash},
		"crash without a claim":    {source: undocumented, old: guard, body: body, hasNoClaim: true, expected: BasisCrash},
		"crash at a boundary":      {source: undocumented, old: guard, body: "    items = [3, 4]\n    assert first(items) == 3", expected: BasisCrash},
		"announced crash":          {source: undocumented, old: guard, body: body, message: "Let IndexError through"},
		"deliberate error":         {source: undocumented, old: "return -1", new: "raise IndexError('no items')", body: body},
		"old crash":                {source: undocumented, old: "return -1", new: "return -1 + 0", body: "    assert first(5) == 5"},
		"crash in the test":        {source: undocumented, old: "return -1", new: "return None", body: "    assert first([]) + 1 == 0"},
		"example of new code":      {source: "# end\n", old: "# end\n", new: added, body: "    assert half(8) == 4", expected: BasisDocComment},
		"other input to new code":  {source: "# end\n", old: "# end\n", new: added, body: "    assert half(3) == 4"},
	} {
		t.Run(name, func(t *testing.T) {
			c.runReview(t, map[string]string{"pytest.ini": "[pytest]\n"}, "items.py", pytestCommand, "():\n")
		})
	}
}

func TestProofInGo(t *testing.T) {
	const guard = "\tif len(items) == 0 {\n\t\treturn -1\n\t}\n"
	const source = "package items\n\n// First returns -1 if items is empty.\nfunc First(items []int) int {\n" + guard + "\treturn items[0]\n}\n"
	const body = "\twant := -1\n\tif got := First(nil); got != want {\n\t\tt.Errorf(\"got %d\", got)\n\t}"
	for name, c := range map[string]proofCase{
		"doc comment":      {source: source, old: "return -1", new: "return 0 + 0", body: body, expected: BasisDocComment},
		"crash":            {source: source, old: guard, body: body, hasNoClaim: true, expected: BasisCrash},
		"deliberate panic": {source: strings.Replace(source, "returns -1 if", "checks if", 1), old: "return -1", new: `panic("no items")`, body: body},
	} {
		t.Run(name, func(t *testing.T) {
			c.runReview(t, map[string]string{"go.mod": "module items\n"}, "items.go", "go test ./...", "(t *testing.T) {\n")
		})
	}
}

func TestProofInJavaScript(t *testing.T) {
	gittest.RequireTool(t, "node")
	const guard = "  if (!text) return null\n"
	const source = "'use strict'\n\n/** Returns null for no text. */\nfunction trim(text) {\n" + guard + "  return text.trim()\n}\nmodule.exports = { trim }\n"
	const body = "  assert.strictEqual(trim(undefined), null)"
	for name, c := range map[string]proofCase{
		"doc comment":      {source: source, old: "return null", new: "return 'none'", body: body, expected: BasisDocComment},
		"crash":            {source: source, old: guard, body: body, expected: BasisCrash},
		"deliberate error": {source: source, old: "return null", new: "throw new TypeError('no text')", body: body, rejectsQuotes: true},
	} {
		t.Run(name, func(t *testing.T) {
			c.runReview(t, map[string]string{"package.json": `{"scripts":{"test":"node --test"}}`}, "text.js", "node --test", "', () => {\n")
		})
	}
}

func TestListBoundaryBodies(t *testing.T) {
	for _, test := range []struct {
		language, body string
		expected       []string
	}{
		{"Python", "    s = Stack([[1], [2]])\n    self.assertEqual(\n        s.f(x[i], 'a'), [1])\n",
			[]string{"    s = Stack([])\n    s.f(x[i], 'a')\n", "    s = Stack([[1], [2]])\n    s.f(x[i], \"\")\n"}},
		{"Go", "\tif got := f([]int{a}, 2); got != 1 {\n\t\tt.Fail()\n\t}\n", []string{"\tf([]int{}, 2)\n", "\tf([]int{a}, 0)\n"}},
		{"Go", "\tf(1", nil},
	} {
		if actual := listBoundaryBodies(test.body, "f", test.language, false); !slices.Equal(actual, test.expected) {
			t.Errorf("listBoundaryBodies(%q) = %q, expected %q", test.body, actual, test.expected)
		}
	}
}

func TestListExpectedLiterals(t *testing.T) {
	for code, expected := range map[string][]string{
		"assert f(1, g('a')) == [2, 'b']":                         {"2", "b"},
		"assert f(1) == 2\nself.assertIsNone(f(3))":               {"none"},
		"with pytest.raises(ValueError):\n    f(-1)":              {"ValueError"},
		"if got := f(2); got != -1.5 {\n\tt.Errorf(\"no 3\")":     {"-1.5"},
		"expected = ''\nactual = f(7)\nassert actual == expected": {`""`},
		"assert f(1)": nil,
	} {
		if actual := listExpectedLiterals(code, "f"); !slices.Equal(actual, expected) {
			t.Errorf("listExpectedLiterals(%q) = %q, expected %q", code, actual, expected)
		}
	}
	for text, expected := range map[string]bool{"returns 1.": true, "(1)": true, "-1": false, "1.5": false, "v1": false, "10": false, "0.1": false} {
		if containsLiteral(text, "1") != expected {
			t.Errorf("containsLiteral(%q, 1) = %v", text, !expected)
		}
	}
}
