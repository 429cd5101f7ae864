package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/agent/llm/llmtest"
	"miniclaude/agent/protocol"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
	"miniclaude/gitops/session"
	"miniclaude/modes"
	"miniclaude/tools"
)

var errStopped = errors.New("stopped at the loop")

// agentFixture is an agent with a real repository and a scripted model.
type agentFixture struct {
	*agent.Agent
	t       *testing.T
	server  *llmtest.Server
	session *session.Session
	events  []event.Event
}

func newAgentFixture(t *testing.T, files map[string]string, script ...llmtest.Reply) *agentFixture {
	f := &agentFixture{t: t, server: llmtest.New(t, script...)}
	repo := gittest.NewRepo(t, files)
	workspace := tools.NewWorkspace(repo, tools.Options{ContextSize: 16384})
	f.session = session.New(repo)
	f.Agent = &agent.Agent{
		Model: f.server.OpenModel(t), Mode: modes.Auto, Repo: repo, Workspace: workspace, Tools: workspace.ListTools(), Check: &verify.Check{Command: "off"}, MaxSteps: 50,
		EmitEvent:        func(e event.Event) { f.events = append(f.events, e) },
		RequestApproval:  func(tools.ApprovalRequest) tools.Approval { return tools.Approval{IsApproved: true} },
		BeforeTool:       func(context.Context, event.ToolCall, tools.Action) error { return nil },
		OnLoop:           func(string) (string, error) { return "", errStopped },
		DrainQueuedInput: func() []string { return nil },
	}
	return f
}

func (f *agentFixture) runTurn(prompt string) error {
	turn, err := f.session.BeginTurn(prompt, "m", f.Mode.Name)
	if err != nil {
		f.t.Fatal(err)
	}
	events, err := f.session.LoadEvents()
	if err != nil {
		f.t.Fatal(err)
	}
	return errors.Join(f.Run(f.t.Context(), turn, protocol.NewHistory(events), prompt, ""), turn.EndTurn())
}

func (f *agentFixture) mustRunTurn(prompt string) {
	f.t.Helper()
	if err := f.runTurn(prompt); err != nil {
		f.t.Fatal(err)
	}
}

func (f *agentFixture) assertFileContent(path, expected string) {
	f.t.Helper()
	if actual := gittest.ReadFile(f.t, f.Repo, path); actual != expected {
		f.t.Errorf("%s is %q, expected %q", path, actual, expected)
	}
}

func (f *agentFixture) joinEventText(kind event.Kind) (text string) {
	for _, e := range f.events {
		if e.Kind == kind {
			text += e.Text
		}
	}
	return text
}

func buildCallReply(name, format string, values ...any) llmtest.Reply {
	return llmtest.NewToolCallReply(name, fmt.Sprintf(format, values...))
}

func buildWriteReply(path, content string) llmtest.Reply {
	return buildCallReply("write_file", `{"path":%q,"content":%q}`, path, content)
}

func buildEditReply(path, from, to string) llmtest.Reply {
	return buildCallReply("edit_file", `{"path":%q,"old_text":%q,"new_text":%q}`, path, from, to)
}

var finalReply = llmtest.Reply{Content: "That is all.", ShouldRepeat: true}

func TestToolCallSamplesProduceExpectedFiles(t *testing.T) {
	data, err := os.ReadFile("../testdata/toolcalls.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var sample struct {
			ID      string
			Message struct {
				Content   string
				Reasoning string             `json:"reasoning_content"`
				Calls     []llmtest.ToolCall `json:"tool_calls"`
			}
			Finish string `json:"finish_reason"`
			Expect []struct {
				Arguments struct{ Path, Content *string }
			}
			Before, After map[string]string
		}
		if err := json.Unmarshal(line, &sample); err != nil {
			t.Fatal(err)
		}
		t.Run(sample.ID, func(t *testing.T) {
			t.Parallel()
			f := newAgentFixture(t, sample.Before, llmtest.Reply{Content: sample.Message.Content, Reasoning: sample.Message.Reasoning, Calls: sample.Message.Calls, FinishReason: sample.Finish}, finalReply)
			if err := f.runTurn("see to cart.js"); err != nil && (!strings.HasPrefix(sample.ID, "no-") || !strings.Contains(err.Error(), "every edit failed")) {
				t.Fatal(err)
			}
			for path, expected := range sample.After {
				f.assertFileContent(path, expected)
			}
			for _, expectedCall := range sample.Expect {
				if expectedCall.Arguments.Content != nil {
					f.assertFileContent(*expectedCall.Arguments.Path, *expectedCall.Arguments.Content)
				}
			}
			if changed := f.events[len(f.events)-1].Paths; len(sample.Expect) == 0 && len(changed) > 0 {
				t.Errorf("expected no changed paths, actual %q", changed)
			}
			for _, request := range f.server.GetRequests() {
				assertWellFormed(t, request)
			}
		})
	}
}

type wireMessage struct {
	Role, Content string
	CallID        string `json:"tool_call_id"`
	Calls         []struct {
		ID       string
		Function struct{ Arguments string }
	} `json:"tool_calls"`
}

func decodeMessages(t *testing.T, request string) []wireMessage {
	var body struct{ Messages []wireMessage }
	if err := json.Unmarshal([]byte(request), &body); err != nil {
		t.Fatal(err)
	}
	return body.Messages
}

// assertWellFormed asserts the message order and call format that the strictest chat templates require.
func assertWellFormed(t *testing.T, request string) {
	t.Helper()
	var pendingCallIDs []string
	lastRole := ""
	for _, m := range decodeMessages(t, request) {
		if m.Role == "tool" && len(pendingCallIDs) > 0 && pendingCallIDs[0] == m.CallID {
			pendingCallIDs = pendingCallIDs[1:]
		} else if m.Role == "tool" || len(pendingCallIDs) > 0 || m.Role == lastRole || m.Role == "user" && lastRole == "tool" {
			t.Fatalf("role %s follows role %s in %s", m.Role, lastRole, request)
		}
		for _, c := range m.Calls {
			if pendingCallIDs = append(pendingCallIDs, c.ID); len(c.ID) != 9 || !json.Valid([]byte(c.Function.Arguments)) {
				t.Fatalf("malformed tool call in %s", request)
			}
		}
		lastRole = m.Role
	}
	if lastRole == "assistant" || len(pendingCallIDs) > 0 {
		t.Fatalf("request ends with an assistant message or a call without a result: %s", request)
	}
}

func TestLoopDetection(t *testing.T) {
	buildReadReply := func(path string) llmtest.Reply { return buildCallReply("read_file", `{"path":%q}`, path) }
	buildCommandReply := func(command string) llmtest.Reply { return buildCallReply("run_command", `{"command":%q}`, command) }
	for name, c := range map[string]struct {
		reply       func(n int) llmtest.Reply
		maxRequests int // 0 if no loop is expected
	}{
		"identical":         {func(int) llmtest.Reply { return buildReadReply("0") }, 4},
		"identical failure": {func(int) llmtest.Reply { return buildReadReply("gone") }, 4},
		"identical write":   {func(int) llmtest.Reply { return buildWriteReply("new", "x") }, 4},
		"identical append":  {func(int) llmtest.Reply { return buildCommandReply("echo x >> 0") }, 4},
		"identical clock":   {func(int) llmtest.Reply { return buildCommandReply("date +%s%N") }, 4},
		"spellings":         {func(n int) llmtest.Reply { return buildReadReply(fmt.Sprint("conf", n, ".yml")) }, 8},
		"missing programs":  {func(n int) llmtest.Reply { return buildCommandReply(fmt.Sprint("pytst", n)) }, 8},
		"cycle of two":      {func(n int) llmtest.Reply { return buildReadReply(fmt.Sprint(n % 2)) }, 8},
		"cycle of three":    {func(n int) llmtest.Reply { return buildReadReply(fmt.Sprint(n % 3)) }, 8},
		"no progress":       {func(n int) llmtest.Reply { return buildCallReply("search", `{"pattern":"absent%d"}`, n) }, 8},
		"edit and reverse": {func(n int) llmtest.Reply {
			return buildEditReply("0", []string{"a", "z"}[n%2], []string{"z", "a"}[n%2])
		}, 8},
		"runaway":        {func(int) llmtest.Reply { return llmtest.NewTextReply(strings.Repeat("I will try again. ", 500)) }, 8},
		"similar writes": {func(n int) llmtest.Reply { return buildWriteReply(fmt.Sprint("page", n), "same\n") }, 0},
		"edit and test": {func(n int) llmtest.Reply {
			return []llmtest.Reply{buildEditReply("0", "a", fmt.Sprint("a", n)), buildCommandReply("false")}[n%2]
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newAgentFixture(t, map[string]string{"0": "a\n", "1": "b\n", "2": "c\n"})
			n := -1
			f.server.Respond = func(string) llmtest.Reply {
				if n++; n >= 20 {
					return finalReply
				}
				return c.reply(n)
			}
			err, requests := f.runTurn("work"), f.server.GetRequests()
			switch {
			case c.maxRequests == 0 && (err != nil || f.joinEventText(event.KindLoop) != ""):
				t.Errorf("unexpected loop detection: %v %s", err, f.joinEventText(event.KindLoop))
			case c.maxRequests > 0 && (!errors.Is(err, errStopped) || len(requests) > c.maxRequests):
				t.Errorf("loop not stopped in time: %d requests, error %v", len(requests), err)
			case c.maxRequests > 0 && strings.Count(requests[len(requests)-1], "You are in a loop") != 1:
				t.Errorf("expected exactly one loop warning: %s", requests[len(requests)-1])
			}
		})
	}
}

func TestLongTurnFitsContextAndKeepsPrefixBetweenTrims(t *testing.T) {
	files := map[string]string{}
	var script []llmtest.Reply
	for i := range 40 {
		name := fmt.Sprint("f", i)
		files[name] = strings.Repeat(name+" is a line of text\n", 10+i*i%300)
		script = append(script, buildCallReply("read_file", `{"path":%q}`, name))
	}
	f := newAgentFixture(t, files, append(script, finalReply)...)
	f.Model.ContextSize, f.Memory = 4096, "the one rule"
	f.Workspace.SetContextSize(4096)
	f.mustRunTurn("the one task")
	rewriteCount, before := 0, ""
	for _, request := range f.server.GetRequests() {
		assertWellFormed(t, request)
		if len(request) > 4096*3 || !strings.Contains(request, "the one task") || !strings.Contains(request, "the one rule") {
			t.Fatalf("request of %d bytes is too large or lacks the task or the rule: %s", len(request), request)
		}
		current := strings.TrimSuffix(fmt.Sprint(decodeMessages(t, request)), "]")
		if !strings.HasPrefix(current, before) {
			rewriteCount++
		}
		before = current
	}
	trimCount := 0
	for _, e := range f.events {
		if e.Kind == event.KindPrune || e.Kind == event.KindCompact {
			trimCount++
		}
	}
	if rewriteCount == 0 || rewriteCount > trimCount || !strings.Contains(before, "Earlier in this conversation") {
		t.Errorf("%d requests changed the previous prefix, with %d prune or compact events", rewriteCount, trimCount)
	}
	if err := f.runTurn(strings.Repeat("too much ", 5000)); err == nil || !strings.Contains(err.Error(), "context is full") {
		t.Errorf("expected a context-full error for an oversized task, actual %v", err)
	}
	f.mustRunTurn("a short one after it")
}

func TestHistoryIsWellFormedAfterCrashAtAnyEvent(t *testing.T) {
	twoCallReply := llmtest.Reply{Calls: append(buildWriteReply("a", "1").Calls, buildWriteReply("b", "2").Calls...)}
	f := newAgentFixture(t, nil, twoCallReply, llmtest.Reply{}, llmtest.Reply{Content: "half", FinishReason: "length"}, finalReply)
	f.mustRunTurn("work")
	for end := range f.events {
		next := newAgentFixture(t, nil, finalReply)
		turn, _ := next.session.BeginTurn("go on", "m", "auto")
		if err := errors.Join(next.Run(t.Context(), turn, protocol.NewHistory(f.events[:end]), "go on", ""), turn.EndTurn()); err != nil {
			t.Fatal(err)
		}
		assertWellFormed(t, next.server.GetRequests()[0])
	}
}

func TestReviewModeRejectsNativeAndTextualWriteCalls(t *testing.T) {
	f := newAgentFixture(t, nil, buildWriteReply("a", "x"), llmtest.NewTextReply(`{"name":"shell","arguments":{"command":"touch b"}}`), finalReply)
	f.Mode = modes.Review
	f.mustRunTurn("look")
	if status := gittest.RunGit(t, f.Repo, "status", "--porcelain"); status != "" || strings.Count(f.joinEventText(event.KindToolResult), "review mode has no tool") != 2 {
		t.Errorf("git status %q, tool results %q", status, f.joinEventText(event.KindToolResult))
	}
}

func TestExplainModeRequestsMissingReason(t *testing.T) {
	f := newAgentFixture(t, nil, buildWriteReply("a", "x"), llmtest.NewTextReply("Because it was missing."), finalReply)
	f.Mode = modes.Explain
	f.mustRunTurn("work")
	if note := gittest.RunGit(t, f.Repo, "notes", "--ref=miniclaude", "show"); !strings.Contains(note, "Because it was missing.") {
		t.Errorf("git note %q lacks the reason", note)
	}
	assertWellFormed(t, f.server.GetRequests()[1])
}

// failOnBadLines is a check command that prints a failure for each line of the file "state" that begins with "bad".
const failOnBadLines = `! grep '^bad' state | sed 's/^/FAIL: /' | grep .`

func TestCheckReportsOnlyNewFailures(t *testing.T) {
	f := newAgentFixture(t, map[string]string{"state": "bad old\ngood\n"},
		buildEditReply("state", "good", "bad new"), llmtest.NewTextReply("Done."), buildEditReply("state", "bad new", "fine"), finalReply)
	f.Check.Command = failOnBadLines
	f.mustRunTurn("work")
	if feedback := f.joinEventText(event.KindFeedback); !strings.Contains(feedback, "FAIL: bad new") || !strings.Contains(f.joinEventText(event.KindNotice), "no new failure") {
		t.Errorf("feedback %q, notices %q", feedback, f.joinEventText(event.KindNotice))
	}

	f = newAgentFixture(t, map[string]string{"state": "good\n"}, buildEditReply("state", "good", "bad"), finalReply)
	f.Check.Command = failOnBadLines
	if err := f.runTurn("work"); err == nil || !strings.Contains(err.Error(), "check still fails") {
		t.Errorf("expected a check failure, actual %v", err)
	}
}

func TestAttemptWithFewestFailuresIsRestored(t *testing.T) {
	answerReply := llmtest.NewTextReply("Done.")
	f := newAgentFixture(t, map[string]string{"state": "good\n"},
		buildEditReply("state", "good", "bad 1\nbad 2"), answerReply, answerReply,
		buildEditReply("state", "good", "bad 3"), answerReply, answerReply,
		buildEditReply("state", "good", "bad 4\nbad 5"), answerReply, answerReply)
	f.Check.Command, f.MaxAttempts = failOnBadLines, 3
	if err := f.runTurn("work"); err == nil || !strings.Contains(err.Error(), "check still fails") {
		t.Errorf("expected a check failure, actual %v", err)
	}
	f.assertFileContent("state", "bad 3\n")
	if retryRequest := f.server.GetRequests()[3]; strings.Contains(retryRequest, "bad 1") {
		t.Errorf("the request of attempt 2 contains attempt 1: %s", retryRequest)
	}
}

func TestProbeResultIsCached(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for expected, reply := range map[agent.ToolCallSupport]llmtest.Reply{
		agent.SupportNative: buildCallReply("read_file", `{"path":"docs/plan.txt"}`),
		agent.SupportWeak:   llmtest.NewTextReply(`{"name":"read_file","arguments":{"path":"docs/plan.txt"}}`),
	} {
		model := llmtest.New(t, reply).OpenModel(t)
		before := agent.LookupToolCallSupport(model.Server, model.ModelInfo)
		actual, err := agent.ProbeToolCallSupport(t.Context(), model)
		if before != agent.SupportUntested || actual != expected || err != nil || agent.LookupToolCallSupport(model.Server, model.ModelInfo) != expected {
			t.Errorf("support before the probe %q, after %q, error %v; expected %q", before, actual, err, expected)
		}
	}
}

func TestSmallModelIsWeakWithoutProbe(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	server := llmtest.New(t).OpenModel(t).Server
	for size, expected := range map[string]agent.ToolCallSupport{"361.82M": agent.SupportWeak, "3.1B": agent.SupportWeak, "4.0B": agent.SupportUntested, "": agent.SupportUntested} {
		if actual := agent.LookupToolCallSupport(server, llm.ModelInfo{Name: "m", ParameterSize: size}); actual != expected {
			t.Errorf("size %q: actual %q, expected %q", size, actual, expected)
		}
	}
}

func TestCallWithinProseRunsOnlyIfReadOnly(t *testing.T) {
	for _, introduction := range []string{"Let me do it:", "Je vais le faire :", "For example:"} {
		f := newAgentFixture(t, map[string]string{"a": "content of a\n"},
			llmtest.NewTextReply(introduction+"\n"+`{"name":"read_file","arguments":{"path":"a"}}`),
			llmtest.NewTextReply(introduction+"\n"+`{"name":"delete_file","arguments":{"path":"a"}}`), finalReply)
		f.mustRunTurn("look")
		f.assertFileContent("a", "content of a\n")
		if results := f.joinEventText(event.KindToolResult); !strings.Contains(results, "content of a") || !strings.Contains(results, "send it alone") {
			t.Errorf("%q: unexpected tool results %q", introduction, results)
		}
	}
}
