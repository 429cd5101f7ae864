package agent_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

// listOfferedTools returns the tools that the schema of request offers after intent.
func listOfferedTools(t *testing.T, request, intent string) string {
	var body struct {
		Format struct {
			JSONSchema struct {
				Schema struct {
					AnyOf []struct {
						Properties struct {
							Intent struct{ Enum []string }
							Tool   struct{ Const string }
						}
					}
				}
			} `json:"json_schema"`
		} `json:"response_format"`
	}
	if err := json.Unmarshal([]byte(request), &body); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, branch := range body.Format.JSONSchema.Schema.AnyOf {
		if intents := branch.Properties.Intent.Enum; intents == nil || slices.Contains(intents, intent) {
			names = append(names, branch.Properties.Tool.Const)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("expected an error containing %q, actual %v", expected, err)
	}
}

func TestOfferedToolsDependOnIntentAndNotOnLanguage(t *testing.T) {
	for _, prompt := range []string{"How about fixing add_up in a.py?", "Corrige add_up dans a.py.", "请修复 a.py 里的add_up函数"} {
		f := newAgentFixture(t, map[string]string{"a.py": "def add_up():\n    pass\n"}, finalReply)
		f.UseConstrainedProtocol = true
		f.mustRunTurn(prompt)
		for intent, expected := range map[string]string{
			"question":          "answer read_file run_command search",
			"change_code":       "delete_definition delete_file edit_file move_file read_file rename_symbol search",
			"fix_bug":           "delete_definition delete_file edit_file move_file read_file rename_symbol search",
			"write_tests":       "read_file search write_file",
			"fix_failing_tests": "edit_file read_file search",
			"delete":            "delete_definition delete_file edit_file move_file read_file search",
		} {
			if actual := listOfferedTools(t, f.server.GetRequests()[0], intent); actual != expected {
				t.Errorf("%q with intent %s: offered %s, expected %s", prompt, intent, actual, expected)
			}
		}
	}
}

func TestQuestionChangesNoFile(t *testing.T) {
	for _, reply := range []string{
		`{"intent":"question","tool":"delete_file","path":"notes.txt"}`,
		`{"intent":"question","tool":"replace_text","path":"notes.txt","old_text":"notes","new_text":"x"}`,
		`{"intent":"question","tool":"run_command","command":"rm notes.txt"}`,
		`{"tool":"delete_file","path":"notes.txt"}`,
	} {
		f := newAgentFixture(t, map[string]string{"notes.txt": "notes\n"}, llmtest.NewTextReply(reply), finalReply)
		f.UseConstrainedProtocol = true
		f.mustRunTurn("Do we still use notes.txt?")
		f.assertFileContent("notes.txt", "notes\n")
		if result := f.joinEventText(event.KindToolResult); !strings.Contains(result, "the task is a question") {
			t.Errorf("%s: the result %q lacks the cause", reply, result)
		}
	}
}

func TestNativeQuestionChangesNoFile(t *testing.T) {
	for _, call := range [][2]string{
		{"delete_file", `{"path":"notes.txt"}`},
		{"edit_file", `{"path":"notes.txt","old_text":"notes","new_text":"x"}`},
		{"run_command", `{"command":"rm notes.txt"}`},
	} {
		f := newAgentFixture(t, map[string]string{"notes.txt": "notes\n"}, llmtest.NewToolCallReply(call[0], call[1]), finalReply)
		f.server.DeniesChanges = true
		f.mustRunTurn("Do we still use notes.txt?")
		f.assertFileContent("notes.txt", "notes\n")
		if result := f.joinEventText(event.KindToolResult); !strings.Contains(result, "the task is a question") {
			t.Errorf("%s: the result %q lacks the cause", call[0], result)
		}
	}
}

func TestNativeChangeRunsUnlessBothClassificationsSayQuestion(t *testing.T) {
	for intent, deniesChanges := range map[string]bool{"question": false, "change_code": true} {
		f := newAgentFixture(t, map[string]string{"a.txt": "a\n"}, llmtest.NewToolCallReply("write_file", `{"path":"b.txt","content":"b\n"}`), finalReply)
		f.server.Intent, f.server.DeniesChanges = intent, deniesChanges
		f.mustRunTurn("Peux-tu créer b.txt ?")
		f.assertFileContent("b.txt", "b\n")
	}
}

func TestDeletionRequiresStatedIntent(t *testing.T) {
	for intent, expectedFiles := range map[string]string{"delete": "a.txt", "invalid": "a.txt\nnotes.txt"} {
		f := newAgentFixture(t, map[string]string{"a.txt": "a\n", "notes.txt": "notes\n"}, llmtest.NewTextReply(`{"tool":"delete_file","path":"notes.txt"}`), finalReply)
		f.UseConstrainedProtocol, f.server.Intent = true, intent
		err := f.runTurn("Supprime notes.txt")
		if actual := strings.TrimSpace(gittest.RunGit(t, f.Repo, "ls-files")); actual != expectedFiles || (err == nil) != (intent == "delete") {
			t.Errorf("intent %s: files %q, error %v", intent, actual, err)
		}
	}
}

func TestChangeTaskWithoutChangeFailsInAnyLanguage(t *testing.T) {
	for _, answer := range []string{"I have fixed config.go.", "J'ai corrigé le fichier config.go.", "已修复。", "Next I will update the port."} {
		f := newAgentFixture(t, nil, llmtest.Reply{Content: answer, ShouldRepeat: true})
		f.server.Intent = "change_code"
		assertErrorContains(t, f.runTurn("corrige config.go"), "no file changed")
		if requests := f.server.GetRequests(); len(requests) != 2 || !strings.Contains(requests[1], "Make the change with a tool") {
			t.Errorf("%q: expected one retry prompt in %q", answer, requests)
		}
	}
}

func TestAnnouncedCommandIsNotSuccess(t *testing.T) {
	f := newAgentFixture(t, nil, llmtest.Reply{Content: "Je vais lancer make.", ShouldRepeat: true})
	f.server.Intent = "run_command"
	assertErrorContains(t, f.runTurn("lance make"), "none ran")
}

func TestEmptyReplyAfterStepIsNotSuccess(t *testing.T) {
	f := newAgentFixture(t, nil, buildWriteReply("a", "1"), llmtest.Reply{ShouldRepeat: true})
	assertErrorContains(t, f.runTurn("write a and b"), "reply was empty")
}

func TestRejectedMergeOffersTextReplacementAndRewrite(t *testing.T) {
	const expected = "def one():\n    return 1\n"
	for _, replies := range [][]string{
		{`{"tool":"replace_text","path":"n.py","old_text":"return 0","new_text":"return 1"}`},
		{`{"tool":"write_file","path":"n.py"}`, "```python\n" + expected + "```"},
	} {
		var script []llmtest.Reply
		for _, reply := range append([]string{`{"intent":"change_code","tool":"edit_file","path":"n.py"}`, "```python\ndef one(:\n```"}, replies...) {
			script = append(script, llmtest.NewTextReply(reply))
		}
		f := newAgentFixture(t, map[string]string{"n.py": "def one():\n    return 0\n"}, append(script, finalReply)...)
		f.UseConstrainedProtocol = true
		f.mustRunTurn("fix one in n.py")
		f.assertFileContent("n.py", expected)
		if offered := listOfferedTools(t, f.server.GetRequests()[2], ""); offered != "edit_file list_files read_file replace_text search write_file" {
			t.Errorf("offered after a rejected merge: %s", offered)
		}
	}
}

func TestFailingNativeCallsFallBackToConstrainedProtocol(t *testing.T) {
	for name, nativeReply := range map[string]func(n int) llmtest.Reply{
		"failed edits":    func(n int) llmtest.Reply { return buildEditReply("n.py", fmt.Sprint("absent", n), "x") },
		"malformed calls": func(int) llmtest.Reply { return llmtest.Reply{Status: 500, Content: "failed to parse tool call"} },
		"code in prose":   func(int) llmtest.Reply { return llmtest.NewTextReply("```python\ndef one():\n    return 1\n```") },
		"empty replies":   func(int) llmtest.Reply { return llmtest.Reply{} },
	} {
		t.Run(name, func(t *testing.T) {
			f := newAgentFixture(t, map[string]string{"n.py": "def one():\n    return 0\n"})
			isStored, nativeCount := false, 0
			f.server.Intent = "change_code"
			f.OnFallbackSuccess = func() { isStored = true }
			script := []string{`{"intent":"change_code","tool":"edit_file","path":"n.py"}`, "```python\ndef one():\n    return 1\n```", `{"tool":"answer","text":"Done."}`}
			f.server.Respond = func(request string) (reply llmtest.Reply) {
				if strings.Contains(request, `"tools"`) {
					nativeCount++
					return nativeReply(nativeCount)
				}
				reply, script = llmtest.NewTextReply(script[0]), script[1:]
				return reply
			}
			f.mustRunTurn("fix one in n.py")
			f.assertFileContent("n.py", "def one():\n    return 1\n")
			if !isStored || nativeCount > 3 {
				t.Errorf("isStored = %v after %d native requests", isStored, nativeCount)
			}
		})
	}
}

func TestCodePromptDoesNotRepeatAttachedDefinitions(t *testing.T) {
	var source strings.Builder
	for index := range 400 {
		fmt.Fprintf(&source, "def step%d(row):\n%s    return row[%d]\n\n\n", index, strings.Repeat("    row = normalize(row)\n", 100*(index/398)+1), index)
	}
	f := newAgentFixture(t, map[string]string{"steps.py": "def last(row):\n    return row[-1]\n\n\n" + source.String()},
		llmtest.NewTextReply(`{"intent":"fix_bug","tool":"edit_file","path":"steps.py"}`), llmtest.NewTextReply("```python\ndef step399(row):\n    return row\n```"), finalReply)
	f.UseConstrainedProtocol = true
	f.mustRunTurn("Fix it.\nTraceback (most recent call last):\n  File \"steps.py\", line 2000, in f\n  File \"steps.py\", line 2100, in g\nIndexError: list index out of range")
	if codePrompt := f.joinEventText(event.KindFeedback); !strings.Contains(codePrompt, "The error occurs in step399.") || strings.Contains(codePrompt, "def ") {
		t.Errorf("expected a code prompt that names the failing function and has no code, actual:\n%s", codePrompt)
	}
}
