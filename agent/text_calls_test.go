package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/gitops/event"
)

// openOllamaModel opens a model on a mock Ollama with the named template, which generates outputs in order. If a request
// has tools, the mock discards the output, as Ollama's parser does with a malformed call. A classification request gets an empty reply.
func openOllamaModel(t *testing.T, templateName string, outputs ...string) *llm.Model {
	template, err := os.ReadFile("llm/testdata/templates/" + templateName + ".tmpl")
	if err != nil {
		t.Fatal(err)
	}
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Tools  []json.RawMessage
			Format json.RawMessage
		}
		switch _ = json.NewDecoder(r.Body).Decode(&request); {
		case r.URL.Path == "/":
			fmt.Fprint(w, "Ollama is running")
		case r.URL.Path != "/api/chat":
			fmt.Fprintf(w, `{"models":[{"name":"m"}],"template":%q}`, template)
		case len(request.Tools) > 0 || len(request.Format) > 0 || len(outputs) == 0:
			fmt.Fprint(w, `{"done":true}`)
		default:
			fmt.Fprintf(w, `{"message":{"content":%q},"done":true}`, outputs[0])
			outputs = outputs[1:]
		}
	}))
	t.Cleanup(mock.Close)
	server, err := llm.ConnectServer(t.Context(), mock.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	model, err := server.OpenModel(t.Context(), "m", llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestProbeAndTurnUseTextCallsOnOllama(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for templateName, callFormat := range map[string]string{
		"qwen":    "Je continue.\n<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>",
		"llama":   `{"name": %q, "parameters": %s}`,
		"mistral": `Je continue. [{"name": %q, "arguments": %s}]`,
	} {
		t.Run(templateName, func(t *testing.T) {
			f := newAgentFixture(t, map[string]string{"README": "x\n"})
			f.Model = openOllamaModel(t, templateName,
				fmt.Sprintf(callFormat, "read_file", `{"path": "docs/plan.txt"}`),
				fmt.Sprintf(callFormat, "write_file", `{"path": "a.txt", "content": "a\n"}`),
				fmt.Sprintf(callFormat, "make_file", `{"path": "b.txt", "content": "b\n"}`),
				fmt.Sprintf(callFormat, "write_file", `{"path": "b.txt", "content": "b\n"}`), "Fait.")
			if support, err := agent.ProbeToolCallSupport(t.Context(), f.Model); support != agent.SupportNative || err != nil {
				t.Errorf("support = %q, error = %v", support, err)
			}
			f.mustRunTurn("Crée a.txt et b.txt.")
			f.assertFileContent("a.txt", "a\n")
			f.assertFileContent("b.txt", "b\n")
			if results, text := f.joinEventText(event.KindToolResult), f.joinEventText(event.KindTextDelta); !strings.Contains(results, "no tool make_file") || strings.Contains(text, "{") {
				t.Errorf("tool results = %q, visible text = %q", results, text)
			}
		})
	}
}
