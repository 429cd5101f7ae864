package tools

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
	"miniclaude/tools/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.RunIfSupervisor()
	os.Exit(m.Run())
}

type fileContents = map[string]string

// workspaceFixture is a Workspace on a real repository, called as the agent loop calls it.
type workspaceFixture struct {
	*Workspace
	t testing.TB
}

func newWorkspaceFixture(t testing.TB, committed fileContents) workspaceFixture {
	t.Helper()
	return workspaceFixture{NewWorkspace(gittest.NewRepo(t, committed), Options{ContextSize: 4096}), t}
}

func (f workspaceFixture) planJSONCall(name, arguments string) (Action, error) {
	f.t.Helper()
	for _, tool := range f.ListTools() {
		if tool.Name == name {
			return tool.PlanCall(f.t.Context(), json.RawMessage(arguments))
		}
	}
	f.t.Fatalf("no tool %s", name)
	return Action{}, nil
}

// planCall takes the arguments as alternating keys and values.
func (f workspaceFixture) planCall(name string, pairs ...string) (Action, error) {
	f.t.Helper()
	arguments := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i]] = pairs[i+1]
	}
	encoded, _ := json.Marshal(arguments)
	return f.planJSONCall(name, string(encoded))
}

// runCall plans and runs a call, as if any ApprovalRequest were approved.
func (f workspaceFixture) runCall(name string, pairs ...string) Result {
	f.t.Helper()
	action, err := f.planCall(name, pairs...)
	if err != nil {
		return newFailedResult(err)
	}
	return action.Run(f.t.Context())
}

func (f workspaceFixture) requireSuccess(name string, pairs ...string) string {
	f.t.Helper()
	result := f.runCall(name, pairs...)
	if result.Failed {
		f.t.Fatalf("%s %q failed: %s", name, pairs, result.Text)
	}
	return result.Text
}

func (f workspaceFixture) assertFailure(expected, name string, pairs ...string) {
	f.t.Helper()
	if result := f.runCall(name, pairs...); !result.Failed || !strings.Contains(result.Text, expected) {
		f.t.Errorf("%s %.200q returned %+v, expected a failure containing %q", name, pairs, result, expected)
	}
}

// assertApproval checks that the call's ApprovalRequest contains expected; "" expects no request.
func (f workspaceFixture) assertApproval(expected, name string, pairs ...string) Action {
	f.t.Helper()
	action, err := f.planCall(name, pairs...)
	if err != nil {
		f.t.Fatalf("%s %q: %v", name, pairs, err)
	}
	if request := action.ApprovalRequest; (request == nil) != (expected == "") || request != nil && !strings.Contains(request.Title+request.Detail, expected) {
		f.t.Errorf("%s %q: ApprovalRequest = %+v, expected %q", name, pairs, request, expected)
	}
	return action
}

func (f workspaceFixture) writeFile(name, content string) {
	f.t.Helper()
	gittest.WriteFile(f.t, f.repo, name, content)
}

func (f workspaceFixture) createSymlink(target, name string) {
	f.t.Helper()
	if err := os.Symlink(target, f.repo.GetAbsolutePath(name)); err != nil {
		f.t.Skip("symlinks are not supported:", err)
	}
}

func (f workspaceFixture) assertFileContent(name, expected string) {
	f.t.Helper()
	assertEqual(f.t, gittest.ReadFile(f.t, f.repo, name), expected)
}

func assertEqual(t testing.TB, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Errorf("actual   %.600q\nexpected %.600q", actual, expected)
	}
}

func assertContains(t testing.TB, actual, expected string) {
	t.Helper()
	if !strings.Contains(actual, expected) {
		t.Errorf("%.600q does not contain %q", actual, expected)
	}
}

func buildFakeToken() string {
	return "ghp_" + "x7Kq2Lm9Vb4Tn8Rc1Wd6" + "Yf3Hs5Jp0Za2Ue7G"
}
