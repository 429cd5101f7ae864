package mcp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/tools"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		runFakeServer()
		return
	}
	os.Exit(m.Run())
}

// runFakeServer is an MCP server whose tools each simulate the failure in their name. It appends a byte to the file "starts" on each start.
func runFakeServer() {
	starts, _ := os.OpenFile("starts", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	fmt.Fprint(starts, "x")
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		_ = json.Unmarshal(requests.Bytes(), &request)
		sendResult := func(result string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result) }
		sendText := func(text string) { sendResult(fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, text)) }
		switch request.Method + request.Params.Name {
		case "initialize":
			sendResult(`{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"test","version":"1"}}`)
		case "tools/list":
			var list []string
			for _, name := range strings.Fields("echo long crash hang oversized notifications malformed error") {
				list = append(list, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
			}
			sendResult(`{"tools":[` + strings.Join(list, ",") + `]}`)
		case "tools/callecho":
			sendText(string(request.Params.Arguments) + os.Getenv("MC_API_KEY"))
		case "tools/calllong":
			sendText(strings.Repeat("word ", 100_000))
		case "tools/callerror":
			sendResult(`{"isError":true,"content":[{"type":"text","text":"no such table"}]}`)
		case "tools/callcrash":
			fmt.Fprint(os.Stderr, "simulated crash")
			os.Exit(1)
		case "tools/callhang":
			time.Sleep(time.Hour)
		case "tools/callmalformed":
			fmt.Println("not JSON")
		case "tools/calloversized":
			for fmt.Print(`{"a":"`); ; {
				fmt.Print(strings.Repeat("x", 1<<16))
			}
		case "tools/callnotifications":
			for {
				fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":%q}}`+"\n", strings.Repeat("x", 1<<14))
			}
		}
	}
}

func newTestRepo(t *testing.T) *gitops.Repo {
	repo := gittest.NewRepo(t, map[string]string{"starts": ""})
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	gittest.RunGit(t, repo, "config", "mc-server.my.test.command", "'"+executable+"' serve")
	return repo
}

func loadTools(t *testing.T, repo *gitops.Repo, timeout time.Duration) (map[string]tools.Tool, error) {
	config, err := gitops.LoadConfig(repo.Root)
	if err != nil {
		t.Fatal(err)
	}
	servers := New(repo, config, tools.NewWorkspace(repo, tools.Options{ContextSize: 4096, CommandTimeout: timeout}))
	t.Cleanup(servers.Close)
	availableTools, err := servers.ListTools(t.Context())
	byName := map[string]tools.Tool{}
	for _, tool := range availableTools {
		byName[strings.TrimPrefix(tool.Name, "my_test__")] = tool
	}
	return byName, err
}

func planToolCall(t *testing.T, tool tools.Tool) tools.Action {
	action, err := tool.PlanCall(t.Context(), json.RawMessage(`{"a":1}`))
	if err != nil {
		t.Fatal(err)
	}
	return action
}

func TestToolRequiresApprovalOnceAndServerStartsLazily(t *testing.T) {
	t.Setenv("MC_API_KEY", "letmein-12345")
	repo := newTestRepo(t)
	if _, err := loadTools(t, repo, 0); err != nil {
		t.Fatal(err)
	}
	availableTools, _ := loadTools(t, repo, 0)
	first := planToolCall(t, availableTools["echo"])
	if starts := gittest.ReadFile(t, repo, "starts"); starts != "x" {
		t.Errorf("the server was started despite a cached tool list: starts = %q", starts)
	}
	if first.ApprovalRequest == nil || !first.ModifiesWorkTree || availableTools["echo"].ReadOnly || planToolCall(t, availableTools["echo"]).ApprovalRequest == nil {
		t.Fatalf("expected the first call to require approval: %+v", first)
	}
	if result := first.Run(t.Context()); result.Text != `{"a":1}` {
		t.Errorf("unexpected result %+v", result)
	}
	if planToolCall(t, availableTools["echo"]).ApprovalRequest != nil {
		t.Error("the second call requires approval")
	}
	long := planToolCall(t, availableTools["long"])
	if err := long.ApprovalRequest.AddToAllowlist(); err != nil {
		t.Fatal(err)
	}
	if size := len(long.Run(t.Context()).Text); size > 4096 {
		t.Errorf("result size is %d bytes, expected at most 4096", size)
	}
	if nextSessionTools, _ := loadTools(t, repo, 0); planToolCall(t, nextSessionTools["long"]).ApprovalRequest != nil || planToolCall(t, nextSessionTools["echo"]).ApprovalRequest == nil {
		t.Error(`expected only an "always" approval to persist across sessions`)
	}
}

func TestServerFailureReturnsToolErrorAndRecovers(t *testing.T) {
	for name, expected := range map[string]string{
		"crash": "simulated crash", "hang": "timed out after 3s", "oversized": "more than 8 MB", "notifications": "more than 8 MB",
		"malformed": "failed", "error": "no such table",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			availableTools, err := loadTools(t, newTestRepo(t), map[bool]time.Duration{true: 3 * time.Second}[name == "hang"])
			if err != nil {
				t.Fatal(err)
			}
			if result := planToolCall(t, availableTools[name]).Run(t.Context()); !result.Failed || !strings.Contains(result.Text, expected) {
				t.Errorf("result %+v, expected a failure containing %q", result, expected)
			}
			if result := planToolCall(t, availableTools["echo"]).Run(t.Context()); result.Failed {
				t.Errorf("the call after the failure also failed: %+v", result)
			}
		})
	}
}

func TestEnabledToolsLoadDespiteAnotherServerFailing(t *testing.T) {
	repo := newTestRepo(t)
	gittest.RunGit(t, repo, "config", "mc-server.my.test.tools", "echo, long ecko")
	gittest.RunGit(t, repo, "config", "mc-server.broken.command", "no-such-program")
	availableTools, err := loadTools(t, repo, 0)
	if len(availableTools) != 2 {
		t.Errorf("tools %v, expected 2", availableTools)
	}
	for _, expected := range []string{"has no tool ecko", "crash, hang", "not found", "mc-server.broken.command"} {
		if !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("error %v does not contain %q", err, expected)
		}
	}
}
