package toolcall

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"reflect"
	"strings"
	"testing"
)

func newTestRegistry() (tools Registry) {
	addTool := func(name, required string, parameters ...string) {
		var properties []string
		for _, p := range parameters {
			kind := "string"
			if p == "offset" || p == "limit" {
				kind = "integer"
			}
			properties = append(properties, fmt.Sprintf(`%q:{"type":%q}`, p, kind))
		}
		tools.RegisterSchema(name, fmt.Appendf(nil, `{"properties":{%s},"required":[%s]}`, strings.Join(properties, ","), required))
	}
	addTool("read_file", `"path"`, "path", "offset", "limit")
	addTool("list_files", "", "path", "glob")
	addTool("search", `"pattern"`, "pattern", "path", "glob")
	addTool("write_file", `"path","content"`, "path", "content")
	addTool("edit_file", `"path","old_text","new_text"`, "path", "old_text", "new_text")
	addTool("run_command", `"command"`, "command")
	return tools
}

// parseExecutableCalls returns the calls in reply that have no error, formatted as "name arguments".
func parseExecutableCalls(reply Reply) (formatted []string) {
	calls, _ := newTestRegistry().ParseReply(reply)
	for _, call := range calls {
		if call.Err == nil {
			formatted = append(formatted, call.Name+" "+canonicalizeJSON(call.Arguments))
		}
	}
	return formatted
}

func canonicalizeJSON(arguments []byte) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &fields); err != nil {
		return "invalid: " + string(arguments)
	}
	sorted, _ := json.Marshal(fields)
	return string(sorted)
}

type sample struct {
	ID      string
	Message struct {
		Content   string
		Reasoning string       `json:"reasoning_content"`
		Calls     []NativeCall `json:"tool_calls"`
	}
	Finish string `json:"finish_reason"`
	Expect []struct {
		Name      string
		Arguments json.RawMessage
	}
	After map[string]string
}

func loadSamples(t testing.TB) (all []sample) {
	data, err := os.ReadFile("../../testdata/toolcalls.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
	return all
}

func TestSamplesParseToExpectedCalls(t *testing.T) {
	for _, s := range loadSamples(t) {
		if s.After != nil {
			continue // package agent checks these samples by the resulting files
		}
		var expected []string
		for _, call := range s.Expect {
			expected = append(expected, call.Name+" "+canonicalizeJSON(call.Arguments))
		}
		actual := parseExecutableCalls(Reply{Content: s.Message.Content, Reasoning: s.Message.Reasoning, NativeCalls: s.Message.Calls, IsTruncated: s.Finish == "length"})
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s:\n  actual %q\nexpected %q", s.ID, actual, expected)
		}
	}
}

func TestAlternativeCallFormatsAreParsed(t *testing.T) {
	const call = `{"name": "read_file", "arguments": {"path": "a"}}`
	for _, content := range []string{
		"Ich lese die Datei. <tool_call>" + call + "</tool_call>",
		"I'll add an example test, so first:\n<tool_call>[" + call + "]</tool_call>",
		"```xml\n<tool_call>\n" + call + "\n</tool_call>\n```",
		"<tools>\r\n" + call + "\r\n</tools>",
		`{"name": "read_file", "arguments": {"path": "a"}`,
		`{"type": "function", "function": {"name": "read_file", "arguments": "{\"path\": \"a\"}"}}`,
		`{"tool": "read_file", "path": "a"}`,
		"<read_file>\n<path>a</path>\n</read_file>",
		`<function_calls><invoke name="Read"><parameter name="file_path">a</parameter></invoke></function_calls>`,
		`<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{"path":"a"}<|tool_call_end|><|tool_calls_section_end|>`,
		"```tool_code\nprint(default_api.read_file(path='a'))\n```",
		`[TOOL_CALLS]read_file[CALL_ID]abc123XYZ[ARGS]{"path":"a"}`,
		`read_file("a")`,
		call + "\n" + call,
	} {
		if actual := parseExecutableCalls(Reply{Content: content}); !reflect.DeepEqual(actual, []string{`read_file {"path":"a"}`}) {
			t.Errorf("content %q: calls = %q, expected one read_file call", content, actual)
		}
	}
}

func TestExamplesAndInvalidCallsAreNotExecutable(t *testing.T) {
	const call = `{"name": "run_command", "arguments": {"command": "rm -r build"}}`
	for _, content := range []string{
		"A call has this shape:\n```json\n" + call + "\n```",
		"Models wrap it as `<tool_call>" + call + "</tool_call>` in their output.",
		"For example:\n<tool_call>" + call + "</tool_call>\nThat is all there is to it.",
		"I'll show you one:\n" + call + "\nI haven't run it.",
		"So sieht ein Aufruf aus:\n" + call,
		`{"name": "run_command", "parameters": {"type": "object", "properties": {"command": {"type": "string"}}}}`,
		`{"name": "write_file", "arguments": {"path": "a", "content": "x", "append": true}}`,
		"```python\nrun(\"make\")\nprint('done')\n```",
		`{"name": "read_file", "arguments": {"path": ` + strings.Repeat("[", 100000),
	} {
		if actual := parseExecutableCalls(Reply{Content: content}); actual != nil {
			t.Errorf("content %.100q: calls = %q, expected none", content, actual)
		}
	}
}

// A prefix of a call must never run with arguments that differ from the complete call's, even if the finish reason is "stop".
func TestTruncatedCallsNeverRunWithAlteredArguments(t *testing.T) {
	for _, s := range loadSamples(t) {
		completeCalls := strings.Join(parseExecutableCalls(Reply{Content: s.Message.Content, NativeCalls: s.Message.Calls}), "\n")
		checkReply := func(reply Reply) {
			for _, call := range parseExecutableCalls(reply) {
				if !strings.Contains(completeCalls, call) {
					t.Errorf("%s: truncated reply %+v produced the executable call %s", s.ID, reply, call)
				}
			}
		}
		for end := 0; len(s.Expect) > 0 && end < len(s.Message.Content); end++ {
			checkReply(Reply{Content: s.Message.Content[:end]})
		}
		for _, call := range s.Message.Calls {
			for end := range len(call.Arguments) {
				checkReply(Reply{NativeCalls: []NativeCall{{call.Name, call.Arguments[:end]}}})
			}
		}
	}
}

func TestValidJSONIsParsedExactly(t *testing.T) {
	fragments := []string{`"`, `'`, `\`, "\n", "\t", "}", "{", ",", ":", " ", "é", "😀", "</tool_call>", "```", `", "path": "`, "x", "\x00"}
	random := rand.New(rand.NewSource(1))
	for range 3000 {
		var content strings.Builder
		for range random.Intn(12) {
			content.WriteString(fragments[random.Intn(len(fragments))])
		}
		arguments, _ := json.Marshal(map[string]string{"path": "a", "content": content.String()})
		for _, reply := range []Reply{
			{NativeCalls: []NativeCall{{"write_file", string(arguments)}}},
			{Content: `<tool_call>{"name":"write_file","arguments":` + string(arguments) + `}</tool_call>`},
		} {
			if actual := parseExecutableCalls(reply); len(actual) != 1 || actual[0] != "write_file "+string(arguments) {
				t.Fatalf("reply %+v: calls = %q, expected unchanged arguments", reply, actual)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range loadSamples(f) {
		f.Add(s.Message.Content + s.Message.Reasoning)
		for _, call := range s.Message.Calls {
			f.Add(call.Arguments)
		}
	}
	tools := newTestRegistry()
	f.Fuzz(func(t *testing.T, text string) {
		for _, reply := range []Reply{{Content: text}, {Reasoning: text}, {NativeCalls: []NativeCall{{"write_file", text}, {text, ""}}}} {
			calls, _ := tools.ParseReply(reply)
			for _, call := range calls {
				if !json.Valid(call.Arguments) || call.Arguments[0] != '{' || call.Name == "" {
					t.Fatalf("malformed call %s %s", call.Name, call.Arguments)
				}
			}
		}
	})
}
