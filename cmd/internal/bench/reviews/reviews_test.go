package reviews

import (
	"slices"
	"strings"
	"testing"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/tools/syntax"
)

func TestEachSetHasTwentyBugsAndTwentyCleanChanges(t *testing.T) {
	for _, set := range []string{"open", "frozen"} {
		changes, err := loadChanges(set)
		if err != nil {
			t.Fatal(err)
		}
		bugs := 0
		for _, c := range changes {
			bugs += convertBoolToInt(c.bugLines != nil)
			if (c.bugLines != nil) != strings.HasSuffix(c.name, "/bug") || c.before == c.after {
				t.Errorf("%s: the change is empty or does not match its name suffix", c.name)
			}
			if problem := syntax.FindError(c.path, c.after); problem != nil {
				t.Errorf("%s has a syntax error, which is detected without a model: %v", c.name, problem)
			}
			if c.bugLines != nil && !c.scoreQuotes(c.bugLines[:1]).IsBugFound {
				t.Errorf("%s: quoting the first bug line does not score as found", c.name)
			}
		}
		if bugs != 20 || len(changes) != 40 {
			t.Errorf("%s has %d bugs in %d changes", set, bugs, len(changes))
		}
	}
}

func TestRunScoresBothReviewers(t *testing.T) {
	server := llmtest.New(t,
		llmtest.NewTextReply(`{"findings":[]}`),
		llmtest.NewTextReply(`{"bugs":[{"code":"result += amount"}]}`),
		llmtest.NewTextReply(`{"findings":[{"quote":"result = amount","message":"It keeps only the last.","severity":"high"}]}`),
		llmtest.NewTextReply(`{"verdict":"bug"}`),
		llmtest.NewTextReply(`{"line":"result += amount"}`), llmtest.NewTextReply(`{"correct":"B"}`), llmtest.NewTextReply(`{"correct":"A"}`),
		llmtest.NewTextReply(`{"bugs":[{"code":"+ result = amount"},{"code":"return result"},{"code":"return result"}]}`),
	)
	suite, err := OpenSuite(t.Context(), Options{NameFilter: "open/total.py"})
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Close()
	report, err := suite.Run(t.Context(), server.OpenModel(t), RunOptions{MaxCount: -1})
	if err != nil {
		t.Fatal(err)
	}
	_, rows := report.BuildTable()
	for i, expected := range [][]string{{ReviewerPipeline, "1/1", "0", "100%", "0/1", "0"}, {ReviewerAllClaims, "1/1"}, {ReviewerBaseline, "1/1", "2", "33%", "1/1", "0"}} {
		if !slices.Equal(rows[i][:len(expected)], expected) {
			t.Errorf("row = %q, expected %q", rows[i], expected)
		}
	}
}
