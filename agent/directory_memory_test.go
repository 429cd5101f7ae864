package agent_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
)

func decodeMessageContents(t *testing.T, request string) (contents []string) {
	t.Helper()
	var body struct{ Messages []struct{ Content string } }
	if err := json.Unmarshal([]byte(request), &body); err != nil {
		t.Fatal(err)
	}
	for _, message := range body.Messages {
		contents = append(contents, message.Content)
	}
	return contents
}

func TestDirectoryMemoryIsAppendedOnce(t *testing.T) {
	readReply := buildCallReply("read_file", `{"path":"api/v1/a.txt"}`)
	f := newAgentFixture(t, map[string]string{
		"api/AGENTS.md": "Outer rule.\n@style.md\n", "api/style.md": "Imported rule.\n", "api/v1/CLAUDE.md": "Inner rule.\n",
		"api/v1/a.txt": "a\n", "web/AGENTS.md": "Unrelated rule.\n",
	}, readReply, finalReply)
	f.mustRunTurn("Why?")
	f.mustRunTurn("And api/v1/a.txt?")
	requests := f.server.GetRequests()
	first, second := decodeMessageContents(t, requests[0]), decodeMessageContents(t, requests[1])
	if strings.Contains(requests[0], "Outer rule") || !slices.Equal(first, second[:len(first)]) {
		t.Errorf("expected the second request to extend the first, which has no directory rules:\n%q\n%q", first, second)
	}
	for _, request := range requests[1:] {
		for rule, expectedCount := range map[string]int{`api/]\nOuter rule`: 1, `style.md:\nImported rule`: 1, `api/v1/]\nInner rule`: 1, "under web/": 0} {
			if count := strings.Count(request, rule); count != expectedCount {
				t.Errorf("%q occurs %d times, expected %d: %s", rule, count, expectedCount, request)
			}
		}
	}
}

func TestDirectoryMemorySharesBudgetAndSkipsIgnoredFiles(t *testing.T) {
	longRules := strings.Repeat("§ rule\n", 5000)
	f := newAgentFixture(t, map[string]string{
		".gitignore": "local/AGENTS.md\n", "local/a.txt": "a\n", "b/AGENTS.md": longRules, "b/b.txt": "b\n", "c/AGENTS.md": "c\n" + longRules, "c/c.txt": "c\n",
	}, finalReply)
	gittest.WriteFile(t, f.Repo, "local/AGENTS.md", "Private rule.\n")
	f.Memory = strings.Repeat("§ root\n", 500)
	f.mustRunTurn("What is in local/a.txt and b/b.txt?")
	f.mustRunTurn("What is in c/c.txt?")
	for _, request := range f.server.GetRequests() {
		byteCount, budget := strings.Count(request, "§")*len("§ rule\n"), f.Model.ContextSize/4*3
		if byteCount > budget || byteCount < budget*9/10 || strings.Contains(request, "Private rule") {
			t.Errorf("request has %d bytes of rules, expected nearly %d and no ignored file", byteCount, budget)
		}
	}
}

func TestMemoryFileIsNotAlsoAttached(t *testing.T) {
	for _, prompt := range []string{"Explain the billing rounding", "Explain api/AGENTS.md", "Explain @api/"} {
		f := newAgentFixture(t, map[string]string{"api/AGENTS.md": "Billing rounding is half-even.\n", "api/billing.txt": "rounding\n"}, finalReply, finalReply)
		f.mustRunTurn(prompt)
		f.mustRunTurn("And api/billing.txt?")
		for _, request := range f.server.GetRequests() {
			if count := strings.Count(request, "is half-even"); count != 1 {
				t.Errorf("%s: the rule occurs %d times, expected once: %s", prompt, count, request)
			}
		}
	}
}
