package llm

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"
)

var (
	realOllamaURL   = flag.String("ollama", "", "render the templates on the Ollama server at this `URL` instead of a mock; the test creates models there")
	realOllamaModel = flag.String("ollama-model", "", "`NAME` of the model on that server to which the templates are applied")
)

// renderedTool prints as JSON, while its Function prints as a Go struct, as in Ollama.
type renderedTool wireTool

func (t renderedTool) String() string {
	data, _ := json.Marshal(t)
	return string(data)
}

// startRenderingServer starts a mock Ollama that creates a model and renders prompts with its Go template.
func startRenderingServer(t *testing.T) string {
	var model struct{ Model, Template string }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, "Ollama is running")
		case "/api/create":
			_ = json.NewDecoder(r.Body).Decode(&model)
		case "/api/tags":
			fmt.Fprintf(w, `{"models":[{"name":%q}]}`, model.Model)
		case "/api/show":
			_ = json.NewEncoder(w).Encode(ollamaModel{Template: model.Template, Capabilities: []string{"thinking"}})
		case "/api/generate":
			fmt.Fprintln(w, `{"response":",","logprobs":[{"top_logprobs":[{"token":".","logprob":-3},{"token":",","logprob":-0.1}]}],"done":true}`)
		case "/api/chat":
			var request ollamaRequest
			_ = json.NewDecoder(r.Body).Decode(&request)
			rendered, _ := json.Marshal(executeTemplate(t, model.Template, request))
			fmt.Fprintf(w, `{"_debug_info":{"rendered_template":%s}}`, rendered)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func executeTemplate(t *testing.T, source string, request ollamaRequest) string {
	type call struct{ Function ToolCall }
	type message struct {
		Role, Content, Thinking string
		ToolCalls               []call
	}
	values := struct {
		System            string
		Messages          []message
		Tools             []renderedTool
		IsThinkSet, Think bool
	}{IsThinkSet: true, Think: request.Think == nil || *request.Think}
	for _, tool := range request.Tools {
		values.Tools = append(values.Tools, renderedTool(tool))
	}
	for _, m := range request.Messages {
		converted := message{Role: m.Role, Content: m.Content, Thinking: m.Thinking}
		for _, c := range m.Calls {
			converted.ToolCalls = append(converted.ToolCalls, call{ToolCall{Name: c.Function.Name, Arguments: string(c.Function.Arguments)}})
		}
		if values.Messages = append(values.Messages, converted); m.Role == RoleSystem {
			values.System = m.Content
		}
	}
	var prompt strings.Builder
	if err := template.Must(template.New("").Parse(source)).Execute(&prompt, values); err != nil {
		t.Error(err)
	}
	return prompt.String()
}

// openModelWithTemplate creates and opens a model with the template testdata/templates/NAME.tmpl.
func openModelWithTemplate(t *testing.T, name string) *Model {
	url := *realOllamaURL
	if url == "" {
		url = startRenderingServer(t)
	}
	source, err := os.ReadFile("testdata/templates/" + name + ".tmpl")
	if err != nil {
		t.Fatal(err)
	}
	server, err := ConnectServer(t.Context(), url, "")
	if err != nil {
		t.Fatal(err)
	}
	body, _ := json.Marshal(map[string]string{"model": "template-test-" + name, "from": *realOllamaModel, "template": string(source)})
	if _, err := server.fetchBody(t.Context(), "/api/create", body, firstTokenTimeout); err != nil {
		t.Fatal(err)
	}
	model, err := server.OpenModel(t.Context(), "template-test-"+name, Options{ContextSize: 2048})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// fetchRenderedPrompt returns the prompt that Ollama would evaluate for request, which is sent without adaptation.
func fetchRenderedPrompt(t *testing.T, model *Model, request Request) string {
	body, _ := model.encodeOllamaRequest(request, model.resolveSamplingParameters(request))
	response, err := fetchJSON[struct {
		Info struct {
			Prompt string `json:"rendered_template"`
		} `json:"_debug_info"`
	}](t.Context(), model.Server, "/api/chat", slices.Concat([]byte(`{"_debug_render_only":true,`), body[1:]))
	if err != nil {
		t.Fatal(err)
	}
	return response.Info.Prompt
}

// buildStepRequest returns the request of the given step of a turn, and the texts that its prompt must contain.
func buildStepRequest(step int) (request Request, expectedTexts []string) {
	request = Request{
		Messages: []Message{NewSystemMessage("Follow the project rules."), NewUserMessage("Fix the parser.")},
		Tools:    []Tool{{"read_file", "Read a file.", json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)}},
	}
	expectedTexts = []string{"Follow the project rules.", "Fix the parser.", `"description":"Read a file."`}
	for i := 1; i < step; i++ {
		path, prose, result := fmt.Sprintf("file%d.go", i), fmt.Sprintf("Je lis le fichier %d.", i), fmt.Sprintf("package result%d", i)
		calls := []ToolCall{{"abcdefghi", "read_file", `{"path":"` + path + `"}`}}
		request.Messages = append(request.Messages, Message{Role: RoleAssistant, Content: prose, Reasoning: "Hmm.", Calls: calls}, Message{Role: RoleTool, Content: result, Calls: calls})
		expectedTexts = append(expectedTexts, path, prose, result)
	}
	return request, expectedTexts
}

func TestOllamaTemplatesRenderTheWholeConversation(t *testing.T) {
	for name, lostWithoutAdaptation := range map[string][]string{
		"llama":   {"Read a file."},
		"mistral": {"Read a file.", "Follow the project rules.", "file1.go"},
		"qwen":    {`"description":"Read a file."`, "file1.go"},
	} {
		t.Run(name, func(t *testing.T) {
			model, previousPrompt := openModelWithTemplate(t, name), ""
			for _, step := range []int{1, 2, 5} {
				request, expectedTexts := buildStepRequest(step)
				prompt := fetchRenderedPrompt(t, model, model.template.adaptRequest(request))
				t.Logf("step %d:\n%s", step, prompt)
				for _, text := range expectedTexts {
					if count := strings.Count(prompt, text); count != 1 {
						t.Errorf("step %d: %q occurs %d times, expected once", step, text, count)
					}
				}
				if !strings.HasPrefix(prompt, previousPrompt) {
					t.Errorf("step %d changes the previous prompt, which invalidates the prompt cache", step)
				}
				previousPrompt = prompt
			}
			request, _ := buildStepRequest(2)
			prompt := fetchRenderedPrompt(t, model, request)
			for _, text := range lostWithoutAdaptation {
				if strings.Contains(prompt, text) {
					t.Errorf("the template does not reproduce the loss of %q:\n%s", text, prompt)
				}
			}
		})
	}
}

func TestOllamaTemplateContinuesAfterCancelledReasoning(t *testing.T) {
	model := openModelWithTemplate(t, "qwen")
	request, _ := buildStepRequest(2)
	request = model.template.adaptRequest(request)
	expected := fetchRenderedPrompt(t, model, request) + "<think>So far.</think>\n"
	request.Messages = append(request.Messages, Message{Role: RoleAssistant, Reasoning: "So far."})
	if actual := fetchRenderedPrompt(t, model, request); actual != expected || !model.template.canPrefillReasoning {
		t.Errorf("prompt = %q, expected %q", actual, expected)
	}
}

func TestServerRendersToolsUnlessTemplateIsKnownToFail(t *testing.T) {
	const qwenTemplate = `{{ .Tools }} "tool" <tool_call> "arguments"`
	for name, details := range map[string]ollamaModel{
		"built-in renderer": {Template: qwenTemplate, Modelfile: "FROM x\nRENDERER qwen3.5\n"},
		"Jinja":             {Template: `{% for tool in tools %} "tool" <tool_call> "arguments"`},
		"no tool support":   {Template: "{{ .Prompt }}"},
		"unknown family":    {Template: `{{ .Tools }} "tool" <|tool_call|>`},
	} {
		if analyzeOllamaTemplate(details).textTools != nil {
			t.Errorf("%s: tools are rendered as text", name)
		}
	}
}

func TestCallsAreRenderedInTheFamilyFormat(t *testing.T) {
	const arguments, formatted = `{"a":"x\u003cy, \"z\": \\u003c","b":[1,2]}`, `{"a": "x<y, \"z\": \\u003c", "b": [1, 2]}`
	for format, expected := range map[*textToolFormat]string{
		qwenToolFormat:        "<tool_call>\n{\"name\": \"f\", \"arguments\": " + formatted + "}\n</tool_call>",
		llamaToolFormat:       `{"name": "f", "parameters": ` + formatted + "}",
		mistralToolFormat:     `[TOOL_CALLS] [{"name": "f", "arguments": ` + formatted + "}]",
		mistralArgsToolFormat: "[TOOL_CALLS]f[ARGS]" + formatted,
	} {
		messages := []Message{{Role: RoleAssistant, Calls: []ToolCall{{"1", "f", arguments}}}}
		if actual := format.renderRequest(Request{Messages: messages}).Messages[0].Content; actual != expected || messages[0].Content != "" {
			t.Errorf("content = %s, expected %s; input = %+v", actual, expected, messages)
		}
	}
}

func TestOllamaTemplateDoesNotApplyToTextCompletion(t *testing.T) {
	reply, err := openModelWithTemplate(t, "qwen").CompleteText(t.Context(), TextRequest{Prefix: "a, b, c, d, e, f", MaxTokens: 1, AlternativeCount: 20})
	if err != nil || reply.Content != "," || len(reply.FirstTokens) < 2 || reply.FirstTokens[0].Text != "," || reply.FirstTokens[0].Probability < 0.3 {
		t.Errorf("reply = %+v, error = %v; expected a comma as the likeliest token", reply, err)
	}
}
