package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/llm"
	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

var (
	noFindingsReply = llmtest.NewTextReply(`{"findings":[]}`)
	confirmedReply  = llmtest.NewTextReply(`{"reason":"it does","verdict":"bug"}`)
	correctedReply  = llmtest.NewTextReply(`{"line":"corrected()"}`)
	// A model that prefers the alternative to the new code gives these replies to the two comparisons.
	versionBReply, versionAReply = llmtest.NewTextReply(`{"correct":"B"}`), llmtest.NewTextReply(`{"correct":"A"}`)
	refutedReply                 = llmtest.NewTextReply(`{"reason":"it does not","verdict":"fine"}`)
)

func buildClaimsReply(quotes ...string) llmtest.Reply {
	var list []string
	for _, quote := range quotes {
		list = append(list, fmt.Sprintf(`{"quote":%q,"message":"it is\nwrong","severity":"high","line":999}`, quote))
	}
	return llmtest.NewTextReply("```json\n{\"findings\":[" + strings.Join(list, ",") + "]}\n```")
}

func createTwoFileRepository(t *testing.T) *gitops.Repo {
	longFunction := "def total(items):\n" + strings.Repeat("    step()\n", 20)
	unrelatedFunction := "def unrelated():\n" + strings.Repeat("    pass\n", 9)
	repo := gittest.NewRepo(t, map[string]string{"a.py": unrelatedFunction + longFunction + "    check(items)\n", "AGENTS.md": "Never print.\n"})
	commitFiles(t, repo, "Sum the items", map[string]string{"a.py": unrelatedFunction + longFunction + "    n = 1\n    return n - 1\n", "b.py": "b = 2\n"})
	return repo
}

func runModelReview(t *testing.T, repo *gitops.Repo, server *llmtest.Server) (*Review, error) {
	t.Helper()
	r := runChecksOnRange(t, repo, "HEAD")
	return r, r.RunModel(t.Context(), server.OpenModel(t), ModelOptions{})
}

func TestOnlyQuotedAndConfirmedClaimsBecomeFindings(t *testing.T) {
	server := llmtest.New(t, buildClaimsReply("invented()", "def total(items):", "return n - 1", "+return n-1", "n = 1"), confirmedReply, versionBReply, versionAReply, refutedReply, noFindingsReply)
	r, err := runModelReview(t, createTwoFileRepository(t), server)
	if err != nil {
		t.Fatal(err)
	}
	expected := Finding{Path: "a.py", Line: 33, Severity: High, Message: "it is wrong", Code: "return n - 1", Rule: RuleModel, Status: StatusConfirmed}
	if len(r.Findings) != 1 || r.Findings[0] != expected || r.Discarded != 4 {
		t.Errorf("findings = %+v, %d discarded", r.Findings, r.Discarded)
	}
	request := server.GetRequests()[0]
	for text, isExpected := range map[string]bool{"def total(items)": true, "check(items)": true, "Sum the items": true, "Never print.": true, "unrelated": false, `"tools"`: false} {
		if strings.Contains(request, text) != isExpected {
			t.Errorf("request contains %q = %v, expected %v", text, !isExpected, isExpected)
		}
	}
}

func TestConfirmationNeedsTheAlternativeInBothOrders(t *testing.T) {
	bothReply := llmtest.NewTextReply(`{"correct":"both"}`)
	for name, comparisons := range map[string][]llmtest.Reply{
		"prefers the new code": {versionAReply}, "no preference": {bothReply}, "always the second": {versionBReply, versionBReply}, "wavers": {versionBReply, bothReply},
	} {
		server := llmtest.New(t, slices.Concat([]llmtest.Reply{buildClaimsReply("return n - 1"), confirmedReply}, comparisons, []llmtest.Reply{noFindingsReply})...)
		r, err := runModelReview(t, createTwoFileRepository(t), server)
		if err != nil || len(r.Findings) != 0 || r.Unconfirmed != 1 {
			t.Errorf("%s: findings = %+v, %d unconfirmed, err = %v", name, r.Findings, r.Unconfirmed, err)
		}
		if request := server.GetRequests()[2]; strings.Contains(request, "wrong") || !strings.Contains(request, `Version B:\n    check(items)`) {
			t.Errorf("%s: the comparison must have the old code and not the claim: %s", name, request)
		}
	}
}

func TestFindingOnRemovedLine(t *testing.T) {
	r, err := runModelReview(t, createTwoFileRepository(t), llmtest.New(t, buildClaimsReply("check(items)"), confirmedReply, versionBReply, versionAReply, noFindingsReply))
	if err != nil || len(r.Findings) != 1 || !r.Findings[0].Removed || r.Findings[0].Line != 32 {
		t.Errorf("findings = %+v, %v", r.Findings, err)
	}
}

func TestCacheSkipsUnchangedParts(t *testing.T) {
	repo := createTwoFileRepository(t)
	server := llmtest.New(t, buildClaimsReply("return n - 1"), confirmedReply, versionBReply, versionAReply, llmtest.Reply{Content: noFindingsReply.Content, ShouldRepeat: true})
	runReview := func(spec string, model *llm.Model, expectedRequestCount int) *Review {
		t.Helper()
		r, before := runChecksOnRange(t, repo, spec), len(server.GetRequests())
		if err := r.RunModel(t.Context(), model, ModelOptions{}); err != nil {
			t.Fatal(err)
		}
		if actual := len(server.GetRequests()) - before; actual != expectedRequestCount {
			t.Errorf("%s made %d requests, expected %d", spec, actual, expectedRequestCount)
		}
		return r
	}
	model := server.OpenModel(t)
	runReview("HEAD", model, 5)
	gittest.RunGit(t, repo, "gc", "-q", "--prune=now")
	assertFindings(t, runReview("HEAD", model, 0), "a.py:33 model")
	commitFiles(t, repo, "More", map[string]string{"b.py": "b = 3\n"})
	assertFindings(t, runReview("HEAD~2..", model, 1), "a.py:33 model")
	gittest.WriteFile(t, repo, "AGENTS.md", "Always print.\n")
	runReview("HEAD~2..", model, 2)
	model.Revision = "retrained"
	runReview("HEAD~2..", model, 2)
}

func TestInvalidReplyIsUnreviewedAndNotCached(t *testing.T) {
	for name, script := range map[string][]llmtest.Reply{
		"prose":        {llmtest.NewTextReply("Looks good!")},
		"empty":        {llmtest.NewTextReply("{}")},
		"truncated":    {{Content: noFindingsReply.Content, FinishReason: "length"}},
		"severity":     {llmtest.NewTextReply(`{"findings":[{"quote":"n = 1","message":"m","severity":"dire"}]}`)},
		"confirmation": {buildClaimsReply("n = 1"), llmtest.NewTextReply(`{"reason":"hm"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			repo := createTwoFileRepository(t)
			r, err := runModelReview(t, repo, llmtest.New(t, append(script, buildClaimsReply("b = 2"), confirmedReply, correctedReply, versionBReply, versionAReply)...))
			if !errors.Is(err, ErrInvalidReply) || len(r.Unreviewed) != 1 || r.Unreviewed[0].Path != "a.py" || r.BuildSARIF().Runs[0].Invocations[0].Successful {
				t.Errorf("err = %v, unreviewed = %v", err, r.Unreviewed)
			}
			assertFindings(t, r, "b.py:1 model")
			secondServer := llmtest.New(t, llmtest.NewTextReply(`{"findings":[],"verdict":"fine"}`))
			if _, err := runModelReview(t, repo, secondServer); err != nil || len(secondServer.GetRequests()) != 1 {
				t.Errorf("second review made %d requests, expected 1; err = %v", len(secondServer.GetRequests()), err)
			}
		})
	}
}

func TestServerErrorMarksRemainingPartsUnreviewed(t *testing.T) {
	r, err := runModelReview(t, createTwoFileRepository(t), llmtest.New(t, noFindingsReply, llmtest.Reply{Status: 400, Content: "no", ShouldRepeat: true}))
	if _, ok := errors.AsType[*llm.Error](err); !ok || len(r.Unreviewed) != 1 || r.Unreviewed[0].Path != "b.py" {
		t.Errorf("err = %v, unreviewed = %v", err, r.Unreviewed)
	}
}

func TestRequestsFitContextAndMaskSecrets(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"AGENTS.md": strings.Repeat("A rule, and "+secretToken+"\n", 500), "old.py": "key = '" + secretToken + "'\n"})
	var code strings.Builder
	for i := range 200 {
		fmt.Fprintf(&code, "def function%d(argument):\n    return argument + %d\n\n", i, i)
	}
	commitFiles(t, repo, strings.Repeat("Why "+secretToken+"\n", 500), map[string]string{
		"a.py": code.String() + "text = '" + strings.Repeat("long ", 2000) + "'\n", "old.py": "key = None\n",
	})
	server := llmtest.New(t, llmtest.Reply{Content: noFindingsReply.Content, ShouldRepeat: true})
	server.ContextSize = 2048
	r, err := runModelReview(t, repo, server)
	if err != nil || r.Parts < 5 || len(r.Unreviewed) != 1 || r.Unreviewed[0].Line != 601 {
		t.Fatalf("err = %v, %d parts, unreviewed = %v", err, r.Parts, r.Unreviewed)
	}
	for _, body := range server.GetRequests() {
		var request struct {
			Messages  []llm.Message
			MaxTokens int `json:"max_tokens"`
		}
		if err := json.Unmarshal([]byte(body), &request); err != nil {
			t.Fatal(err)
		}
		if size := (llm.Request{Messages: request.Messages}).EstimateTokens() + request.MaxTokens; size > server.ContextSize || strings.Contains(body, secretToken[4:20]) {
			t.Fatalf("request of %d tokens exceeds the context size or contains the secret: %s", size, body)
		}
	}
}

func TestSARIFSucceedsWithAPartThatCannotBeReviewed(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a.py": "x = 1\n"})
	commitFiles(t, repo, "Add data", map[string]string{"a.py": "x = 1\n" + strings.Repeat("y = 2\n", 400) + "z = '" + strings.Repeat("word ", 1500) + "'\n"})
	r := runChecksOnRange(t, repo, "HEAD")
	if err := r.RunModel(t.Context(), llmtest.New(t, llmtest.Reply{Content: `{"findings":[]}`, ShouldRepeat: true}).OpenModel(t), ModelOptions{}); err != nil {
		t.Fatal(err)
	}
	if invocation := r.BuildSARIF().Runs[0].Invocations[0]; !invocation.Successful || len(invocation.Notifications) != 1 || invocation.Notifications[0].Level != "warning" {
		t.Errorf("invocation = %+v, expected success with one warning", invocation)
	}
	model := llmtest.New(t, llmtest.Reply{Content: "prose", ShouldRepeat: true}).OpenModel(t)
	model.Name, model.SchemaWarning = "other", "use a GGUF tag"
	if err := r.RunModel(t.Context(), model, ModelOptions{}); !errors.Is(err, ErrInvalidReply) || !strings.Contains(err.Error(), "GGUF") || r.BuildSARIF().Runs[0].Invocations[0].Successful {
		t.Errorf("error = %v, expected a failed run with the schema warning", err)
	}
}

func TestSARIFEscapesPaths(t *testing.T) {
	report := Report{Findings: []Finding{{Path: "c: d/é#.go", Line: 4, Severity: Low, Message: "m", Rule: RuleModel, Status: StatusConfirmed}}}
	out, err := json.Marshal(report.BuildSARIF())
	for _, expected := range []string{`"uri":"c%3A%20d/%C3%A9%23.go"`, `"startLine":4`, `"level":"note"`, `"ruleId":"model"`} {
		if err != nil || !strings.Contains(string(out), expected) {
			t.Errorf("expected %s in %s; err = %v", expected, out, err)
		}
	}
}

func TestRefutedClaimAboutRewrittenLineIsDiscarded(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"a.py": "limit = size * count + 1\n"})
	commitFiles(t, repo, "Fix", map[string]string{"a.py": "limit = size * count\n"})
	r, err := runModelReview(t, repo, llmtest.New(t, buildClaimsReply("-limit = size * count + 1"), refutedReply))
	if err != nil || len(r.Findings) != 0 || r.Discarded != 1 {
		t.Errorf("findings = %+v, %v", r.Findings, err)
	}
}
