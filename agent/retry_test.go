package agent_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/event"
)

func TestTransientServerErrorIsRetried(t *testing.T) {
	t.Parallel()
	f := newAgentFixture(t, nil, buildWriteReply("a", "1"), llmtest.Reply{Status: 502}, finalReply)
	f.mustRunTurn("work")

	f = newAgentFixture(t, nil, llmtest.Reply{Status: 502, ShouldRepeat: true})
	if err := f.runTurn("work"); err == nil || len(f.server.GetRequests()) != 4 {
		t.Errorf("expected an error after 4 requests, actual %v after %d", err, len(f.server.GetRequests()))
	}
}

func TestFirstRequestOverflowIsRetriedWithLessAttached(t *testing.T) {
	hashes := ""
	for i := range 140 {
		hashes += fmt.Sprintf("%x\n", sha256.Sum256([]byte{byte(i)}))
	}
	f := newAgentFixture(t, map[string]string{"hashes.txt": hashes})
	f.server.Respond = func(request string) llmtest.Reply {
		if len(request) > 5000 {
			return llmtest.Reply{Status: 400, Content: "request (9100 tokens) exceeds the available context size (8192 tokens)"}
		}
		return finalReply
	}
	f.mustRunTurn("what is hashes.txt?")
	if requests := f.server.GetRequests(); len(requests) < 2 || !strings.Contains(requests[len(requests)-1], "what is hashes.txt?") {
		t.Errorf("expected a retry that keeps the task, actual %d requests", len(requests))
	}
}

func TestDistinctChangesToLargeFileAreNotLoop(t *testing.T) {
	var script []llmtest.Reply
	for i := range 9 {
		script = append(script, buildCallReply("run_command", `{"command":"sh export.sh %d"}`, i))
	}
	f := newAgentFixture(t, map[string]string{"export.sh": "yes $1 | head -c 1200000 > out.dat\n"}, append(script, finalReply)...)
	f.mustRunTurn("export")
	if loop := f.joinEventText(event.KindLoop); loop != "" {
		t.Errorf("unexpected loop: %s", loop)
	}
}
