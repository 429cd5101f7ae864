package acp_test

import (
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/gittest"
)

func TestPlanRetryAndInit(t *testing.T) {
	secondEdit := llmtest.NewToolCallReply("write_file", `{"path":"b.txt","content":"b\n"}`)
	f := newClientFixture(t, llmtest.NewTextReply("1. Edit it."), editReply, llmtest.NewTextReply("Done."), secondEdit, finalReply)
	id := f.openSession()
	f.sendPrompt(id, "/plan")
	assertContains(t, f.formatUpdates(), true, "needs a task")
	f.sendPrompt(id, "/plan split \"it\"", sdk.ResourceLinkBlock("a.txt", "file://"+f.repo.GetAbsolutePath("a.txt")))
	assertContains(t, f.getLastRequest(), true, `split \"it\"`, "a.txt")
	assertContains(t, f.getLastRequest(), false, `"write_file"`)
	f.sendPrompt(id, "Change a.txt")
	f.sendPrompt(id, "/retry")
	assertContains(t, gittest.RunGit(t, f.repo, "diff", "--name-only", "main"), false, "a.txt")
	f.sendPrompt(id, "/init")
	assertContains(t, gittest.RunGit(t, f.repo, "diff", "--name-only", "main"), true, "b.txt", "MINICLAUDE.md")
}

// mcpServerScript is an MCP server with one tool, which returns $GREETING and the first argument.
const mcpServerScript = `while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"test","version":"1"}}' ;;
  *tools/list*) result='{"tools":[{"name":"greet","inputSchema":{"type":"object"}}]}' ;;
  *tools/call*) result='{"content":[{"type":"text","text":"'"$GREETING $1"'"}]}' ;;
  *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done`

func TestEditorMCPServerRunsAfterApproval(t *testing.T) {
	f := newClientFixture(t, llmtest.NewToolCallReply("editor__greet", "{}"), finalReply)
	f.optionID = "once"
	response, err := f.connection.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: f.repo.Root, McpServers: []sdk.McpServer{{Stdio: &sdk.McpServerStdio{
		Name: "editor", Command: "sh", Args: []string{"-c", mcpServerScript, "sh", "$HOME; two words"}, Env: []sdk.EnvVariable{{Name: "GREETING", Value: "bonjour"}},
	}}}})
	if err != nil {
		t.Fatal(err)
	}
	f.sendPrompt(response.SessionId, "Greet me")
	assertContains(t, f.getLastRequest(), true, "bonjour $HOME; two words")
	if f.permissionCount != 1 {
		t.Errorf("there were %d permission requests, expected 1", f.permissionCount)
	}
}
