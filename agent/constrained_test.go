package agent_test

import (
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

func TestConstrainedProtocol(t *testing.T) {
	const before = "\ufeffdef one():\r\n    return 0\r\n\r\n\r\ndef two():\r\n    return 2\r\n"
	f := newAgentFixture(t, map[string]string{"n.py": before},
		llmtest.NewTextReply(`{"tool": "edit_file", "path": "n.py"}`),
		llmtest.NewTextReply("Here:\n```python\ndef one():\n    return 1\n```\nAnd so on"),
		llmtest.NewTextReply(`{"tool": "answer", "text": "It returns \"1\" now."}`))
	f.UseConstrainedProtocol = true
	f.mustRunTurn("fix one in n.py")
	f.assertFileContent("n.py", strings.Replace(before, "0", "1", 1))
	requests := f.server.GetRequests()
	if emittedText := f.joinEventText(event.KindTextDelta); emittedText != `It returns "1" now.` {
		t.Errorf("unexpected emitted text %q", emittedText)
	}
	if strings.Contains(requests[0], `"tools"`) || !strings.Contains(requests[0], "json_schema") || strings.Contains(requests[1], "json_schema") {
		t.Errorf("expected no tools, and a schema in the first request only: %q", requests)
	}
	assertWellFormed(t, requests[len(requests)-1])
}

func TestNestedCodeFencesArePreserved(t *testing.T) {
	const document, script = "# Use\n\n```\nmake\n```\n\nThat is all.\n", "HELP = \"\"\"\n```sh\nmake\n```\n\"\"\"\n"
	for _, c := range [][3]string{
		{"a.md", "Here it is:\n```markdown\n" + document + "```", document},
		{"a.md", document, document},
		{"a.py", "```python\n" + script + "```\nRun it so:\n```sh\npython a.py\n```", script},
	} {
		f := newAgentFixture(t, nil, llmtest.NewTextReply(`{"tool":"write_file","path":"`+c[0]+`"}`), llmtest.NewTextReply(c[1]), finalReply)
		f.UseConstrainedProtocol = true
		f.mustRunTurn("write it")
		f.assertFileContent(c[0], c[2])
	}
}

func TestConstrainedEditPreservesModifiedAndIgnoredFiles(t *testing.T) {
	const code = "```python\ndef f():\n    return 1\n```"
	for _, file := range []string{"saved.py", "ignored.py"} {
		f := newAgentFixture(t, map[string]string{"saved.py": "def f():\n    return 0\n", ".gitignore": "ignored.py\n"})
		f.UseConstrainedProtocol = true
		gittest.WriteFile(t, f.Repo, "ignored.py", "def f():\n    return 'private'\n")
		script := []llmtest.Reply{llmtest.NewTextReply(`{"tool":"write_file","path":"` + file + `"}`), llmtest.NewTextReply(code), finalReply}
		f.server.Respond = func(string) (reply llmtest.Reply) {
			if reply, script = script[0], script[1:]; reply.Content == code { // the user saves the file during generation
				gittest.WriteFile(t, f.Repo, "saved.py", "def f():\n    return 'mine'\n")
			}
			return reply
		}
		if err := f.runTurn("see to it"); err == nil || !strings.Contains(err.Error(), "every edit failed") {
			t.Errorf("%s: expected a failed edit, actual %v", file, err)
		}
		f.assertFileContent("saved.py", "def f():\n    return 'mine'\n")
		f.assertFileContent("ignored.py", "def f():\n    return 'private'\n")
		for _, e := range f.events {
			if len(e.ToolCalls) > 0 && strings.Contains(string(e.ToolCalls[0].Arguments), "private") {
				t.Errorf("an ignored file is quoted in %s", e.ToolCalls[0].Arguments)
			}
		}
	}
}

func TestFailedReadsRestrictQuestionToAnswerSchema(t *testing.T) {
	for _, readCall := range []string{`{"intent":"question","tool":"read_file","path":"a.py/add"}`, `{"intent":"question","tool":"search","pattern":"sums"}`} {
		f := newAgentFixture(t, map[string]string{"a.py": "def add():\n    pass\n"}, llmtest.NewTextReply(readCall), llmtest.NewTextReply(readCall), finalReply)
		f.UseConstrainedProtocol = true
		f.mustRunTurn("Which function in a.py adds?")
		requests := f.server.GetRequests()
		if !strings.Contains(requests[1], `"const":"search"`) || strings.Count(requests[2], `"const"`) != 1 || strings.Count(requests[2], "in a.py adds?") != 2 {
			t.Errorf("%s: search should be offered after one failed read; after two, only the answer, with the question again: %q", readCall, requests)
		}
	}
}

func TestCodeIsExtractedFromToolCallReply(t *testing.T) {
	const expected = "def one():\n    return 1\n"
	for _, reply := range []string{
		`{"tool":"edit_file","path":"n.py","code":"` + expected + "\"}\n\n" + `{"tool":"commit"}`,
		`{"tool":"write_file","path":"n.py","content":` + "`\n" + expected + "`}",
	} {
		f := newAgentFixture(t, map[string]string{"n.py": "def one():\n    return 0\n"}, llmtest.NewTextReply(`{"tool":"edit_file","path":"n.py"}`), llmtest.NewTextReply(reply), finalReply)
		f.UseConstrainedProtocol = true
		f.mustRunTurn("fix one in n.py")
		f.assertFileContent("n.py", expected)
	}
}

func TestFirstEditIsRestrictedToDefiningFile(t *testing.T) {
	f := newAgentFixture(t, map[string]string{"a.py": "def add_up():\n    pass\n", "b.py": "def bill():\n    return add_up() + add_up()\n"}, finalReply)
	f.UseConstrainedProtocol = true
	f.mustRunTurn("add_up should give 0")
	if request := f.server.GetRequests()[0]; !strings.Contains(request, "def bill") || !strings.Contains(request, `"enum":["a.py"]`) {
		t.Errorf("both files should be attached, and only a.py offered: %s", request)
	}
}

func TestDependenciesOfTopFileAreAttached(t *testing.T) {
	f := newAgentFixture(t, map[string]string{
		"invoice.py": "def invoice():\n    return rounded(1)\n", "util.py": "def rounded(n):\n    return 0\n",
		"other.py": "def spare():\n    return 2\n", "notes.md": "On the invoice.\n",
	}, finalReply)
	f.mustRunTurn("Why is the invoice always empty?")
	request := f.server.GetRequests()[0]
	if callee := strings.Index(request, "def rounded"); callee < 0 || callee > strings.Index(request, "def invoice") ||
		strings.Contains(request, "def spare") || strings.Contains(request, "On the invoice") {
		t.Errorf("expected util.py, then invoice.py, and no other: %s", request)
	}
}
