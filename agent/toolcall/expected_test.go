package toolcall

import (
	"fmt"
	"testing"
)

func TestTextCallsThatThePromptRequested(t *testing.T) {
	const call, executed, rejected = `{"name": "read_file", "arguments": {"path": "a.go"}}`, `[read_file {"path":"a.go"}]`, "[error]"
	for content, expected := range map[string]string{
		call:                                executed,
		"Je vais lire le fichier.\n" + call: executed,
		"Je lis le fichier. [" + call + "]": executed, // the server omitted [TOOL_CALLS]
		`[TOOL_CALLS]read_file[ARGS]{"path": "a.go"}`:                      executed,
		"The fix would be there.\n<tool_call>\n" + call + "\n</tool_call>": executed,
		call + "\nis how a call looks.":                                    rejected,
		"Je lis.\n<tool_call>\nread the file please\n</tool_call>":         rejected,
		`<tool_call>{"name": "open_url", "arguments": {}}</tool_call>`:     rejected,
		`<tool_call>{"name": "read_file", "arguments": {"path": "a`:        rejected,
		`{"name": "open_url", "parameters": {}}`:                           rejected,
		"For example:\n```json\n" + call + "\n```":                         rejected,
		"The tag `<tool_call>` starts a call.":                             "[]",
		"The format:\n```\n<tool_call>\nNAME\n</tool_call>\n```":           "[]",
		`The manifest is {"name": "search", "version": "1.0"}`:             "[]",
	} {
		calls, _ := newTestRegistry().ParseReply(Reply{Content: content, ExpectsTextCalls: true})
		var actual []string
		for _, call := range calls {
			if call.Err != nil {
				actual = append(actual, "error")
			} else {
				actual = append(actual, call.Name+call.Repair+" "+string(call.Arguments))
			}
		}
		if fmt.Sprint(actual) != expected {
			t.Errorf("%q: calls = %v, expected %s", content, actual, expected)
		}
	}
}

func TestNamespacePrefixIsIgnored(t *testing.T) {
	for name, expectedCount := range map[string]int{"repo_browser.read_file": 1, "mcp:read_file": 1, "agent/read_file": 1, "mcp__fs__read_file": 1, "browser.view": 0, "unread_file": 0} {
		for _, reply := range []Reply{{NativeCalls: []NativeCall{{name, `{"path":"a"}`}}}, {Content: `{"name":"` + name + `","arguments":{"path":"a"}}`}} {
			if calls := parseExecutableCalls(reply); len(calls) != expectedCount {
				t.Errorf("%+v: calls = %v", reply, calls)
			}
		}
	}
	if calls := parseExecutableCalls(Reply{Content: "```python\nre.search(\"a\")\n```"}); calls != nil {
		t.Errorf("source code was parsed as %v", calls)
	}
}
