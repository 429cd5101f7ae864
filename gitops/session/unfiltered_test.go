package session

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"miniclaude/gitops/event"
)

func readAbsolutePath(t *testing.T, absolutePath string) string {
	t.Helper()
	content, err := os.ReadFile(absolutePath)
	requireNoError(t, err)
	return string(content)
}

// newEncryptedFixture commits a.secret and b.secret through a ROT13 filter. Every line contains "plaintext".
func newEncryptedFixture(t *testing.T) *repositoryFixture {
	f := newRepositoryFixture(t, map[string]string{".gitattributes": "*.secret filter=crypt\n", "public": "public\n"})
	f.runGit("config", "filter.crypt.clean", "tr a-z n-za-m")
	f.runGit("config", "filter.crypt.smudge", "tr a-z n-za-m")
	f.writeFile("a.secret", buildContent("plaintext a", "plaintext b", "plaintext c"))
	f.writeFile("b.secret", "plaintext with CRLF\r\n")
	f.commitFiles("Add secrets", "a.secret", "b.secret")
	return f
}

func TestUnfilteredContentEntersNoObject(t *testing.T) {
	t.Parallel()
	f := newEncryptedFixture(t)
	f.writeFile("b.secret", "plaintext by the user\r\n")
	agentVersion := buildContent("plaintext by the agent", "plaintext b", "plaintext c")
	f.assertUndoRedoRoundTrip(func() {
		f.runEditStep("a.secret", agentVersion)
		f.runEditStep("b.secret", "plaintext replaced\r\n")
		outcome := f.runCommandStep(func() { f.writeFile("copy.txt", f.readFile("a.secret")) })
		assertContains(t, strings.Join(outcome.Notices, "\n"), "unfiltered copy of a.secret")
		f.runCommandStep(func() { f.removePath("a.secret"); f.writeFile("new.secret", "plaintext new\n") })
		assertNotContains(t, f.dumpAllObjects(), "plaintext")
		assertNotContains(t, f.dumpAllObjects(), f.ComputeBlobID([]byte(agentVersion)).String())
	})

	f.session = f.findActiveSession()
	f.runEditStep("a.secret", agentVersion)
	f.writeFile("a.secret", buildContent("plaintext by the agent", "plaintext b", "plaintext later"))
	f.undoSteps(Selection{})
	assertEqual(t, f.readFile("a.secret"), buildContent("plaintext a", "plaintext b", "plaintext later"))
	assertNotContains(t, f.dumpAllObjects(), "plaintext")
}

func TestUndoWithoutPrivateBlobsIsRejectedAndRevertWorks(t *testing.T) {
	t.Parallel()
	f := newEncryptedFixture(t)
	expected := f.readFile("a.secret")
	f.runCommandStep(func() { f.removePath("a.secret") })
	requireNoError(t, os.RemoveAll(f.session.getBackupPath("")))
	f.assertRejected("undo --revert", f.newUndoAction(Selection{}))
	_, err := f.findActiveSession().RevertSteps(Selection{})
	requireNoError(t, err)
	assertEqual(t, f.readFile("a.secret"), expected)
	assertNotContains(t, f.dumpAllObjects(), "plaintext")
}

func TestTranscriptOmitsFilteredContent(t *testing.T) {
	t.Parallel()
	f := newEncryptedFixture(t)
	newCalls := func(name, arguments string) []event.ToolCall {
		return []event.ToolCall{{Name: name, Arguments: json.RawMessage(arguments)}}
	}
	turn := f.beginTurn()
	for _, e := range []event.Event{
		{Kind: event.KindPrompt, Text: "the task", Context: "b.secret:\nplaintext with CRLF\n"},
		{Kind: event.KindToolResult, Text: "a.secret:1:plaintext a\nunrelated match", ToolCalls: newCalls("search", `{"pattern":"a"}`)},
		{Kind: event.KindToolResult, Text: "1 | plaintext c", ToolCalls: newCalls("read_file", `{"path":"./a.secret"}`)},
		{Kind: event.KindResponse, ToolCalls: newCalls("write_file", `{"path":"new.secret","content":"plaintext new\n"}`)},
	} {
		requireNoError(t, turn.RecordEvent(e))
	}
	requireNoError(t, turn.EndTurn())
	assertNotContains(t, f.dumpAllObjects(), "plaintext")
	assertContains(t, f.dumpAllObjects(), "unrelated match")
}
