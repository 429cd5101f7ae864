package tools

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// TestToolCallCorpus runs the raw tool calls of the corpus cases that have files.
func TestToolCallCorpus(t *testing.T) {
	lines, err := os.ReadFile("../testdata/toolcalls.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	caseCount := 0
	for line := range strings.Lines(string(lines)) {
		var c struct {
			ID            string
			Before, After fileContents
			Expect        []json.RawMessage
			Message       struct {
				Calls []struct{ Name, Arguments string } `json:"tool_calls"`
			}
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		if c.Before == nil {
			continue
		}
		caseCount++
		t.Run(c.ID, func(t *testing.T) {
			f := newWorkspaceFixture(t, c.Before)
			for name := range c.Before {
				f.requireSuccess("read_file", "path", name)
			}
			action, err := f.planJSONCall(c.Message.Calls[0].Name, c.Message.Calls[0].Arguments)
			if succeeded := err == nil && !action.Run(t.Context()).Failed; succeeded != (len(c.Expect) > 0) {
				t.Errorf("succeeded = %v, expected the opposite; error: %v", succeeded, err)
			}
			for name, expected := range c.After {
				f.assertFileContent(name, expected)
			}
		})
	}
	if caseCount == 0 {
		t.Error("no corpus case has files")
	}
}
