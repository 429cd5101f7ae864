package llm

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// startChatServer responds to chat requests with handleChat, as "body" or "status body", and to other paths from responses.
func startChatServer(t *testing.T, responses map[string]string, handleChat func(body string) string) string {
	metadata := startFakeServer(t, responses)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/chat") {
			metadata.Config.Handler.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		response, status := handleChat(string(body)), 0
		if _, err := fmt.Sscanf(response, "%3d ", &status); err == nil {
			w.WriteHeader(status)
			response = response[4:]
		}
		_, _ = io.WriteString(w, response)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func formatSSEReply(deltas ...string) string { return formatSSEDeltas(deltas...) + "data: [DONE]\n" }

func expectSubstrings(t *testing.T, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%s is missing from: %s", substring, text)
		}
	}
}

func TestLoadAndParseErrorsAreClassified(t *testing.T) {
	for _, c := range []struct {
		responses map[string]string
		cause     ErrorCause
		expected  string
	}{
		{buildOllamaResponses(`500 {"error":"llama-server has terminated: error loading model: unknown architecture"}`), CauseOther, "unknown architecture"},
		{buildOllamaResponses(`503 {"error":"server busy"}`), CauseTransient, "server busy"},
		{buildLlamaCppResponses(`500 {"error":{"message":"The model produced output that does not match the expected peg-native format"}}`), CauseMalformedToolCall, "peg-native"},
	} {
		_, err := openTestModel(t, startFakeServer(t, c.responses).URL, Options{}).StreamChat(t.Context(), Request{})
		if !HasCause(err, c.cause) || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("error = %v, expected cause %d and %q", err, c.cause, c.expected)
		}
	}
}

func TestMLXEngineWarningDependsOnVersion(t *testing.T) {
	for version, expectsWarning := range map[string]bool{"0.24.0": true, "0.32.15": true, "0.33.0-rc2": false, "1.0.0": false} {
		responses := buildOllamaResponses("")
		responses["/api/show"], responses["/api/version"] = `{"details":{"format":"safetensors"}}`, `{"version":"`+version+`"}`
		if warning := openTestModel(t, startFakeServer(t, responses).URL, Options{}).SchemaWarning; (warning != "") != expectsWarning {
			t.Errorf("version %s: warning = %q", version, warning)
		}
	}
}

func TestParallelCallsAreSplitIfTemplateRejectsThem(t *testing.T) {
	calls := []ToolCall{{"1", "a", "{}"}, {"2", "b", "{}"}, {"3", "c", "{}"}}
	messages := []Message{NewUserMessage("task"), {Role: RoleAssistant, Calls: calls}}
	for i := range calls {
		messages = append(messages, Message{Role: RoleTool, Content: "result", Calls: calls[i : i+1]})
	}
	for isSupported, expected := range map[bool]string{false: "user assistant1 tool1 assistant2 tool2 assistant3 tool3", true: "user assistant123 tool1 tool2 tool3"} {
		responses, actual := buildLlamaCppResponses(""), ""
		responses["/props"] = fmt.Sprintf(`{"chat_template_caps":{"supports_parallel_tool_calls":%t}}`, isSupported)
		url := startChatServer(t, responses, func(body string) string {
			var request openAIRequest
			_ = json.Unmarshal([]byte(body), &request)
			for _, message := range request.Messages {
				actual += " " + message.Role + message.CallID
				for _, call := range message.Calls {
					actual += call.ID
				}
			}
			return formatSSEReply()
		})
		if _, err := openTestModel(t, url, Options{}).StreamChat(t.Context(), Request{Messages: messages}); err != nil || actual[1:] != expected {
			t.Errorf("messages = %s, expected %s; error = %v", actual, expected, err)
		}
	}
}

func TestJinjaTemplateWithoutCallHistoryUsesTextCalls(t *testing.T) {
	responses := buildLlamaCppResponses(formatSSEReply())
	responses["/props"] = `{"chat_template":"<tool_call>","chat_template_caps":{"supports_tool_calls":false}}`
	server := startFakeServer(t, responses)
	request, _ := buildStepRequest(2)
	reply, err := openTestModel(t, server.URL, Options{}).StreamChat(t.Context(), request)
	if log := server.getRequestLog(); err != nil || !reply.ExpectsTextCalls || strings.Contains(log, `"tools"`) || !strings.Contains(log, `\"path\": \"file1.go\"`) {
		t.Errorf("error = %v, requests = %s", err, log)
	}
}

func TestRouterMayLoadForLongerThanMetadataTimeout(t *testing.T) {
	for propsResponse, expectedContextSize := range map[string]int{`{"default_generation_settings":{"n_ctx":32768}}`: 32768, `500 {"error":"failed to load"}`: 0} {
		metadata, isLoaded := startFakeServer(t, map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"llamacpp","status":{"value":"unloaded"}}]}`, "/props": propsResponse}), false
		const metadataTimeout = 500 * time.Millisecond
		router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/props" && !isLoaded {
				time.Sleep(metadataTimeout + 100*time.Millisecond)
				isLoaded = true
			}
			if r.URL.Path == "/v1/models" && isLoaded {
				fmt.Fprint(w, `{"data":[{"id":"m","status":{"value":"loaded"},"meta":{"n_params":3e9}}]}`)
				return
			}
			metadata.Config.Handler.ServeHTTP(w, r)
		}))
		defer router.Close()
		server, _ := ConnectServer(t.Context(), router.URL, "")
		server.metadataTimeout = metadataTimeout
		progress := ""
		model, err := server.OpenModel(t.Context(), "m", Options{StartProgress: func(label string) func() { return func() { progress = label } }})
		if progress != "loading m" || (err != nil) != (expectedContextSize == 0) || err == nil && (model.ContextSize != expectedContextSize || model.ParameterSize != "3.0B") {
			t.Errorf("model = %+v, progress = %q, error = %v", model, progress, err)
		}
	}
}

func TestTokenLimitIsTheRestOfTheContext(t *testing.T) {
	request := Request{Messages: []Message{NewUserMessage(strings.Repeat("word ", 600))}}
	server := startFakeServer(t, map[string]string{"/v1/models": `{"data":[{"id":"m"}]}`, "/v1/chat/completions": formatSSEReply()}) // as mlx_lm.server
	if _, err := openTestModel(t, server.URL, Options{}).StreamChat(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	expectSubstrings(t, server.getRequestLog(), fmt.Sprintf(`"max_tokens":%d,`, fallbackContextSize-request.EstimateTokens()), `"presence_penalty":0`)

	_, err := DiscoverServer(t.Context(), []string{server.URL}, "")
	expectSubstrings(t, fmt.Sprint(err), "mlx_lm.server", "git config --global mc.endpoint "+server.URL)
}

func buildLMStudioResponses(modelFields, chatResponse string) map[string]string {
	return map[string]string{
		"/v1/models": `{"data":[{"id":"m","owned_by":"organization_owner"}]}`, "/api/v1/models/load": "{}", "/v1/chat/completions": chatResponse,
		"/api/v1/models": `{"models":[{"type":"llm","key":"m","max_context_length":32768,` + modelFields + "}]}",
	}
}

func TestLMStudioLoadsModelOnceWithContextSize(t *testing.T) {
	for requestedSize, expectedSize := range map[int]int{0: defaultContextSize, 20000: 20000, 65536: 32768} {
		server := startFakeServer(t, buildLMStudioResponses(`"capabilities":{}`, formatSSEReply()))
		model := openTestModel(t, server.URL, Options{ContextSize: requestedSize})
		for range 2 {
			if _, err := model.StreamChat(t.Context(), Request{}); err != nil {
				t.Fatal(err)
			}
		}
		expectSubstrings(t, server.getRequestLog(), fmt.Sprintf(`"context_length":%d`, expectedSize), `"temperature":0.1`)
		if loadCount := strings.Count(server.getRequestLog(), "/load"); loadCount != 1 || model.ContextSize != expectedSize {
			t.Errorf("load count = %d, context size = %d", loadCount, model.ContextSize)
		}
	}
}

func TestLMStudioSchemaOutputIsReadFromReasoning(t *testing.T) {
	server := startFakeServer(t, buildLMStudioResponses(`"loaded_instances":[{"config":{"context_length":9000}}],"capabilities":{"reasoning":{"allowed_options":["off","on"]}}`,
		formatSSEReply(`{"reasoning_content":"{\"a\":1}"}`)))
	model := openTestModel(t, server.URL, Options{})
	for schema, expected := range map[string]string{"{}": `{"a":1}`, "": ""} {
		request := Request{MaxTokens: 10}
		if schema != "" {
			request.Schema = json.RawMessage(schema)
		}
		if reply, err := model.StreamChat(t.Context(), request); err != nil || reply.Content != expected {
			t.Errorf("schema %q: reply = %+v, error = %v", schema, reply, err)
		}
	}
	expectSubstrings(t, server.getRequestLog(), `"reasoning_effort":"none"`)
	if strings.Contains(server.getRequestLog(), "/load") || model.ContextSize != 9000 {
		t.Errorf("a loaded model was loaded again; context size = %d", model.ContextSize)
	}
}

func TestOllamaReasoningIsCancelledAtItsBudget(t *testing.T) {
	for template, expectedInRetry := range map[string]string{"": `"think":false`, `.Tools "tool" <tool_call> "arguments" .Thinking`: `"thinking":"0 1 2`} {
		responses, requestCount := buildOllamaResponses(""), 0
		responses["/api/show"] = fmt.Sprintf(`{"capabilities":["thinking"],"template":%q}`, template)
		url := startChatServer(t, responses, func(body string) (stream string) {
			if requestCount++; strings.Contains(body, expectedInRetry) {
				return `{"message":{"content":"answer"},"done":true,"eval_count":1}`
			}
			for i := range 2000 {
				stream += fmt.Sprintf(`{"message":{"thinking":"%d "}}`+"\n", i)
			}
			return stream + `{"done":true,"done_reason":"length"}`
		})
		reply, err := openTestModel(t, url, Options{ContextSize: 2048}).StreamChat(t.Context(), Request{Messages: []Message{NewUserMessage("hi")}})
		if err != nil || reply.Content != "answer" || reply.IsTruncated || requestCount != 2 || reply.Usage.CompletionTokens != 258 {
			t.Errorf("reply = %+v, request count = %d, error = %v", reply, requestCount, err)
		}
	}
}

func TestReasoningBudgetIsSentToLlamaCpp(t *testing.T) {
	server := startFakeServer(t, buildLlamaCppResponses(formatSSEReply()))
	_, _ = openTestModel(t, server.URL, Options{}).StreamChat(t.Context(), Request{})
	expectSubstrings(t, server.getRequestLog(), `"reasoning_budget_tokens":512`, `"thinking_budget_tokens":512`)
}

func TestVLLMRequestIsRepeatedWithoutRejectedLimits(t *testing.T) {
	requestCount := 0
	url := startChatServer(t, map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"vllm","max_model_len":4096}]}`}, func(body string) string {
		switch requestCount++; {
		case strings.Contains(body, `"thinking_token_budget":512`):
			return `400 {"error":{"message":"thinking_token_budget is set but reasoning_config is not configured"}}`
		case strings.Contains(body, "max_tokens") || strings.Contains(body, "oversized"):
			return `400 {"error":{"message":"maximum context length is 4096 tokens"}}`
		}
		return formatSSEReply(`{"content":"ok"}`)
	})
	model := openTestModel(t, url, Options{})
	if reply, err := model.StreamChat(t.Context(), Request{}); err != nil || reply.Content != "ok" || requestCount != 3 {
		t.Errorf("reply = %+v, request count = %d, error = %v", reply, requestCount, err)
	}
	if _, err := model.StreamChat(t.Context(), Request{Messages: []Message{NewUserMessage("oversized")}}); !HasCause(err, CauseContextOverflow) {
		t.Errorf("error = %v, expected a context overflow", err)
	}
}

func TestSamplingFollowsModelFamily(t *testing.T) {
	for think, expected := range map[bool]string{true: `"temperature":0.6,"top_p":0.95,"top_k":20`, false: `"temperature":0.7,"top_p":0.8,"top_k":20`} {
		responses := buildOllamaResponses(`{"done":true}`)
		responses["/api/show"] = `{"capabilities":["thinking"],"model_info":{"general.architecture":"qwen35"}}`
		server := startFakeServer(t, responses)
		_, _ = openTestModel(t, server.URL, Options{EnableReasoning: &think}).StreamChat(t.Context(), Request{})
		expectSubstrings(t, server.getRequestLog(), expected, `"presence_penalty":0`, `"repeat_penalty":1`, `"num_predict":16384`)
	}
}

func TestStopConditionIgnoresReasoningOpenedByTemplate(t *testing.T) {
	for _, text := range []string{
		"The user changed the timeout, so I should say that.\n</think>\n\nRaise the timeout\nbecause it was short",
		"Raise the timeout\nbecause it was short",
	} {
		for size := 1; size <= 8; size++ {
			var deltas []string
			for i := 0; i < len(text); i += size {
				deltas = append(deltas, fmt.Sprintf(`{"content":%q}`, text[i:min(i+size, len(text))]))
			}
			model := openTestModel(t, startFakeServer(t, map[string]string{"/v1/chat/completions": formatSSEReply(deltas...)}).URL, Options{})
			reply, err := model.StreamChat(t.Context(), Request{ShouldStopStream: func(content string) bool { return strings.Contains(content, "\n") }})
			if err != nil || !strings.HasPrefix(reply.Content, "Raise the timeout\n") || strings.Contains(reply.Content, "short") {
				t.Errorf("%q in chunks of %d bytes: reply = %+v, error = %v", text, size, reply, err)
			}
		}
	}
}

func TestDiagnosticsReadServerState(t *testing.T) {
	responses := buildOllamaResponses("")
	responses["/api/ps"] = `{"models":[{"name":"m:latest","size":1000,"size_vram":750}]}`
	if fraction, isKnown := openTestModel(t, startFakeServer(t, responses).URL, Options{}).GetGPUFraction(t.Context()); fraction != 0.75 || !isKnown {
		t.Errorf("GPU fraction = %v, %t", fraction, isKnown)
	}
	for _, isEnabled := range []bool{false, true} {
		cachedTokens := map[bool]int{false: 3, true: 290}[isEnabled]
		responses = buildLlamaCppResponses(fmt.Sprintf(`data: {"usage":{"prompt_tokens":300,"prompt_tokens_details":{"cached_tokens":%d}}}`+"\ndata: [DONE]\n", cachedTokens))
		responses["/slots"] = fmt.Sprintf(`[{"speculative":%t}]`, isEnabled)
		model := openTestModel(t, startFakeServer(t, responses).URL, Options{})
		isReused, err := model.IsPromptCacheReused(t.Context())
		if flags := model.GetSpeculationFlags(t.Context()); err != nil || isReused != isEnabled || (flags == "") != isEnabled {
			t.Errorf("enabled %t: cache reuse = %t, flags = %q, error = %v", isEnabled, isReused, flags, err)
		}
	}
}

func TestPromptCacheMissIsDetectedByLatency(t *testing.T) {
	url := startChatServer(t, buildOllamaResponses(""), func(body string) string {
		if strings.Contains(body, "Again.") {
			time.Sleep(400 * time.Millisecond)
		}
		return `{"done":true}`
	})
	if isReused, err := openTestModel(t, url, Options{}).IsPromptCacheReused(t.Context()); isReused || err != nil {
		t.Errorf("cache reuse = %t, error = %v", isReused, err)
	}
}
