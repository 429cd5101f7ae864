package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

// fakeServer responds to each path with a fixed "body" or "status body" and logs every request.
type fakeServer struct {
	*httptest.Server
	mutex sync.Mutex
	log   []string
}

func startFakeServer(t *testing.T, responses map[string]string) *fakeServer {
	f := &fakeServer{}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.mutex.Lock()
		f.log = append(f.log, fmt.Sprintf("%s %s %s %s", r.Method, r.URL.Path, r.Header.Get("Authorization"), body))
		f.mutex.Unlock()
		response, hasRoute := responses[r.URL.Path]
		status := http.StatusOK
		if !hasRoute {
			status = http.StatusNotFound
		} else if _, err := fmt.Sscanf(response, "%3d ", &status); err == nil {
			response = response[4:]
		}
		w.Header().Set("Location", response)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, response)
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *fakeServer) getRequestLog() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return strings.Join(f.log, "\n")
}

func buildOllamaResponses(chatResponse string) map[string]string {
	return map[string]string{
		"/":         "Ollama is running",
		"/api/tags": `{"models":[{"name":"m:latest"},{"name":"disguised:7b","remote_host":"https://example.com"}]}`,
		"/api/show": `{"capabilities":["thinking"],"model_info":{"general.architecture":"x","x.context_length":40960}}`,
		"/api/chat": chatResponse,
	}
}

func buildLlamaCppResponses(chatResponse string) map[string]string {
	return map[string]string{
		"/v1/models":           `{"data":[{"id":"m","owned_by":"llamacpp"}]}`,
		"/props":               `{"default_generation_settings":{"n_ctx":4096}}`,
		"/v1/chat/completions": chatResponse,
	}
}

func openTestModel(t *testing.T, url string, options Options) *Model {
	t.Helper()
	server, err := ConnectServer(t.Context(), url+"/v1/", "")
	if err != nil {
		t.Fatal(err)
	}
	model, err := server.OpenModel(t.Context(), "m", options)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestDiscoveryWithholdsAPIKeyFromUnidentifiedServer(t *testing.T) {
	unidentified := startFakeServer(t, map[string]string{"/": "a web shop", "/v1/models": `{"data":[{"id":"x"}]}`})
	known := startFakeServer(t, buildLlamaCppResponses(""))
	server, err := DiscoverServer(t.Context(), []string{unidentified.URL, known.URL}, "key-of-mine")
	if err != nil || server.Kind != LlamaCpp || server.GetURL() != known.URL {
		t.Fatalf("discovered server = %v, error = %v; expected llama-server", server, err)
	}
	if sent := unidentified.getRequestLog() + known.getRequestLog(); strings.Contains(sent, "key-of-mine") || strings.Contains(sent, "POST") {
		t.Errorf("API key or POST sent before the server was identified:\n%s", sent)
	}
	if _, _ = server.ListModels(t.Context()); !strings.Contains(known.getRequestLog(), "Bearer key-of-mine") {
		t.Error("the API key was not sent after identification")
	}
	if _, err := DiscoverServer(t.Context(), []string{unidentified.URL}, ""); !HasCause(err, CauseNoServer) {
		t.Errorf("only an unidentified server: error = %v, expected a no-server error", err)
	}
}

func TestParseOllamaHost(t *testing.T) {
	for setting, expected := range map[string]string{
		"": "http://127.0.0.1:11434", "0.0.0.0": "http://127.0.0.1:11434", "[::]:5": "http://127.0.0.1:5", ":7": "http://127.0.0.1:7",
		"box:bad/api": "http://box:11434/api", "https://box": "https://box", "::1": "http://[::1]:11434",
	} {
		if actual, err := ParseEndpoint(parseOllamaHost(setting)); err != nil || actual.String() != expected {
			t.Errorf("OLLAMA_HOST %q: URL = %v, error = %v; expected %s", setting, actual, err, expected)
		}
	}
}

func TestClientIgnoresRedirectsAndProxy(t *testing.T) {
	redirectTarget := startFakeServer(t, buildLlamaCppResponses(""))
	t.Setenv("HTTP_PROXY", redirectTarget.URL)
	model := openTestModel(t, startFakeServer(t, buildLlamaCppResponses("307 "+redirectTarget.URL+"/v1/chat/completions")).URL, Options{})
	if _, err := model.StreamChat(t.Context(), Request{}); err == nil || !strings.Contains(err.Error(), "redirect") || redirectTarget.getRequestLog() != "" {
		t.Errorf("error = %v; the redirect target received %q", err, redirectTarget.getRequestLog())
	}
}

func TestCloudModelsAreRejectedBeforeAnyPOST(t *testing.T) {
	f := startFakeServer(t, buildOllamaResponses(""))
	server, _ := ConnectServer(t.Context(), f.URL, "")
	for _, name := range []string{"big:cloud", "big:120b-CLOUD", "big:8b:cloud", "disguised:7b"} {
		if _, err := server.OpenModel(t.Context(), name, Options{}); err == nil || !strings.Contains(err.Error(), "cloud model") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if strings.Contains(f.getRequestLog(), "POST") {
		t.Errorf("unexpected POST request:\n%s", f.getRequestLog())
	}
}

func TestOllamaChat(t *testing.T) {
	f := startFakeServer(t, buildOllamaResponses(`{"message":{"thinking":"hm"}}
{"message":{"content":"ok","tool_calls":[{"function":{"name":"a","arguments":{"x":1}}},{"function":{"name":"b","arguments":{}}}]}}
{"done":true,"done_reason":"stop","prompt_eval_count":9,"eval_count":4,"eval_duration":2000000000}`))
	reply, err := openTestModel(t, f.URL, Options{EnableReasoning: new(false)}).StreamChat(t.Context(), Request{Messages: []Message{NewUserMessage("hi")}})
	expected := Reply{Content: "ok", Reasoning: "hm", Calls: []ToolCall{{"", "a", `{"x":1}`}, {"", "b", "{}"}}, Usage: Usage{9, 0, 4, 2}}
	if err != nil || !reflect.DeepEqual(reply, expected) {
		t.Errorf("reply = %+v, error = %v", reply, err)
	}
	for _, setting := range []string{`"num_ctx":16384`, `"truncate":false`, `"shift":false`, `"keep_alive":"30m"`, `"think":false`} {
		if !strings.Contains(f.getRequestLog(), setting) {
			t.Errorf("%s is missing from the requests: %s", setting, f.getRequestLog())
		}
	}
}

func formatSSEDeltas(deltas ...string) (stream string) {
	for _, delta := range deltas {
		stream += `data: {"choices":[{"delta":` + delta + "}]}\r\n\r\n: ping\n"
	}
	return stream
}

func TestToolCallFragmentsAreMerged(t *testing.T) {
	model := openTestModel(t, startFakeServer(t, buildLlamaCppResponses(formatSSEDeltas(
		`{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":"{"}}]}`,
		`{"tool_calls":[{"index":0,"function":{"name":"a","arguments":"}"}}]}`,
		`{"tool_calls":[{"index":0,"id":"2","function":{"name":"b","arguments":{"x":1}}}]}`,
	)+`data: {"choices":[{"finish_reason":"length"}]}`)).URL, Options{})
	reply, err := model.StreamChat(t.Context(), Request{})
	if err != nil || !reply.IsTruncated || model.ContextSize != 4096 || !reflect.DeepEqual(reply.Calls, []ToolCall{{"1", "a", "{}"}, {"2", "b", `{"x":1}`}}) {
		t.Errorf("reply = %+v, error = %v", reply, err)
	}
}

func TestServerWithOnlyChatRouteIsSupported(t *testing.T) {
	model := openTestModel(t, startFakeServer(t, map[string]string{"/v1/chat/completions": formatSSEDeltas(`{"content":"hi"}`) + "data: [DONE]"}).URL, Options{})
	if reply, err := model.StreamChat(t.Context(), Request{}); err != nil || reply.Content != "hi" || model.ContextSize != fallbackContextSize {
		t.Errorf("reply = %+v, error = %v", reply, err)
	}
}

func TestServerErrorsAreClassified(t *testing.T) {
	for _, c := range []struct {
		responses map[string]string
		cause     ErrorCause
		expected  string
	}{
		{buildLlamaCppResponses(`401 {"error":{"message":"Invalid API Key"}}`), CauseOther, "MC_API_KEY"},
		{buildLlamaCppResponses(`503 {"error":{"message":"Loading model"}}`), CauseModelLoading, "try again"},
		{buildLlamaCppResponses(`400 {"error":{"message":"the request exceeds the available context size"}}`), CauseContextOverflow, "mc.contextSize"},
		{buildLlamaCppResponses(`400 {"object":"error","message":"maximum context length is 9 tokens"}`), CauseContextOverflow, "9 tokens"},
		{buildLlamaCppResponses(formatSSEDeltas(`{"content":"half"}`)), CauseOther, "incomplete response"},
		{buildLlamaCppResponses("data: {\"error\":\"out of memory\"}\n\ndata: [DONE]\n"), CauseOther, "out of memory"},
		{buildLlamaCppResponses("data: " + strings.Repeat("x", maxLineBytes)), CauseOther, "line of over 4 MB"},
		{buildOllamaResponses(`404 {"error":"model 'm' not found"}`), CauseModelNotFound, "git mc models"},
		{buildOllamaResponses(`400 {"error":"m does not support tools"}`), CauseToolsUnsupported, "mc.toolCalling"},
		{buildOllamaResponses(`{"error":"error parsing tool call: raw='x'"}`), CauseMalformedToolCall, "constrained"},
		{buildOllamaResponses(`{"message":{"content":"half"}}`), CauseOther, "incomplete response"},
	} {
		_, err := openTestModel(t, startFakeServer(t, c.responses).URL, Options{}).StreamChat(t.Context(), Request{})
		if !HasCause(err, c.cause) || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("error = %v, expected it to contain %q", err, c.expected)
		}
	}
}

// newStreamingModel returns a model whose server calls stream to write each reply.
func newStreamingModel(t *testing.T, options Options, stream func(send func(content string) bool, done <-chan struct{})) *Model {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		stream(func(content string) bool {
			quoted, _ := json.Marshal(content)
			_, _ = io.WriteString(w, formatSSEDeltas(`{"content":`+string(quoted)+"}"))
			return http.NewResponseController(w).Flush() == nil
		}, r.Context().Done())
		_, _ = io.WriteString(w, "data: [DONE]\n")
	}))
	t.Cleanup(server.Close)
	baseURL, _ := ParseEndpoint(server.URL)
	return &Model{Server: newServer(baseURL, ""), options: options}
}

func TestStallTimeoutStartsAfterFirstChunk(t *testing.T) {
	var streamed string
	_, err := newStreamingModel(t, Options{StallTimeout: 50 * time.Millisecond}, func(send func(string) bool, done <-chan struct{}) {
		time.Sleep(150 * time.Millisecond)
		send("begun")
		<-done
	}).StreamChat(t.Context(), Request{OnDelta: func(d Delta) { streamed += d.Content }})
	if streamed != "begun" || err == nil || !strings.Contains(err.Error(), "stalled") {
		t.Errorf("streamed content = %q, error = %v; expected a stall after the first chunk", streamed, err)
	}
}

func TestCancellationReturnsContextError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := newStreamingModel(t, Options{}, func(send func(string) bool, done <-chan struct{}) {
		send("begun")
		<-done
	}).StreamChat(ctx, Request{OnDelta: func(Delta) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, expected context.Canceled", err)
	}
}

func TestUnboundedStreamsAreTerminated(t *testing.T) {
	reply, err := newStreamingModel(t, Options{}, func(send func(string) bool, _ <-chan struct{}) {
		for send("and so on, ") {
		}
	}).StreamChat(t.Context(), Request{})
	if err != nil || !reply.HasRepetition || len(reply.Content) > 2000 {
		t.Errorf("repetition: %d bytes, %v", len(reply.Content), err)
	}
	_, err = newStreamingModel(t, Options{}, func(send func(string) bool, _ <-chan struct{}) {
		for random := rand.New(rand.NewSource(1)); send(fmt.Sprint(random.Perm(500))); {
		}
	}).StreamChat(t.Context(), Request{})
	if err == nil || !strings.Contains(err.Error(), "reply of over 2 MB") {
		t.Errorf("no repetition: %v", err)
	}
}

func TestOllamaRepetitionAbortIsDetected(t *testing.T) {
	for _, token := range []string{"0", `\n`} {
		reply, err := openTestModel(t, startFakeServer(t, buildOllamaResponses(strings.Repeat(`{"message":{"content":"`+token+`"}}`+"\n", 31))).URL, Options{}).StreamChat(t.Context(), Request{})
		if err != nil || !reply.HasRepetition {
			t.Errorf("%s: reply = %+v, error = %v", token, reply, err)
		}
	}
}

func TestInlineReasoningIsParsedAtAnyChunkSize(t *testing.T) {
	for text, expected := range map[string][2]string{
		"\n<think>a < b</think>\n\nso <think> stays": {"a < b", "so <think> stays"},
		"opened by the template\n</think>\n\nyes":    {"opened by the template", "yes"},
		"<thin": {"", "<thin"},
	} {
		for size := 1; size <= len(text); size++ {
			var a streamAccumulator
			for i := 0; i < len(text); i += size {
				a.addContent(text[i:min(i+size, len(text))])
			}
			if reply := a.buildReply(); [2]string{reply.Reasoning, reply.Content} != expected {
				t.Fatalf("%q in chunks of %d bytes: reply = %+v", text, size, reply)
			}
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(formatSSEDeltas(`{"content":"<think>a</th"}`, `{"content":"ink>b","tool_calls":[{"function":{"arguments":"{"}}]}`))
	f.Add(`{"message":{"content":"a","tool_calls":[{"function":{"name":"a"}}]},"done":true}`)
	f.Fuzz(func(t *testing.T, stream string) {
		for _, decode := range []func([]byte, *streamAccumulator) []byte{decodeOpenAILine, decodeOllamaLine} {
			streamed := ""
			a := streamAccumulator{request: Request{OnDelta: func(d Delta) { streamed += d.Content }}}
			for line := range strings.SplitSeq(stream, "\n") {
				if errorBody := decode([]byte(line), &a); errorBody != nil {
					_ = extractErrorMessage(errorBody)
				}
			}
			if reply := a.buildReply(); !strings.HasPrefix(reply.Content, streamed) && !strings.Contains(streamed, thinkCloseTag) {
				t.Fatalf("streamed content %q is not a prefix of %q", streamed, reply.Content)
			}
		}
	})
}

func TestTemperatureIsRaisedOnlyWhenReasoning(t *testing.T) {
	for _, c := range []struct {
		promptSuffix, expected string
		think                  *bool
	}{
		{"assistant", `"temperature":0.6`, nil},
		{"assistant", `"temperature":0.1`, new(false)},
		{`<think>\n\n</think>\n`, `"temperature":0.1`, nil},
		{`<think>\n\n</think>\n`, `"temperature":0.6`, new(true)},
	} {
		responses := buildLlamaCppResponses("data: [DONE]\n")
		responses["/props"], responses["/apply-template"] = `{"chat_template":"enable_thinking"}`, `{"prompt":"`+c.promptSuffix+`"}`
		server := startFakeServer(t, responses)
		if _, err := openTestModel(t, server.URL, Options{EnableReasoning: c.think}).StreamChat(t.Context(), Request{}); err != nil || !strings.Contains(server.getRequestLog(), c.expected) {
			t.Errorf("prompt suffix %s: expected %s; error = %v, requests = %s", c.promptSuffix, c.expected, err, server.getRequestLog())
		}
	}
}

func TestStallAfterCompleteToolCallEndsReply(t *testing.T) {
	for arguments, isComplete := range map[string]bool{`{"path":"a"}`: true, `{"path":"a}`: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				fmt.Fprint(w, buildLlamaCppResponses("")[r.URL.Path])
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"tool_calls":[{"function":{"name":"read_file","arguments":%q}}]}}]}`+"\n\n", arguments)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}))
		reply, err := openTestModel(t, server.URL, Options{StallTimeout: 50 * time.Millisecond}).StreamChat(t.Context(), Request{})
		if server.Close(); (err == nil) != isComplete || isComplete && reply.Calls[0].Arguments != arguments {
			t.Errorf("%s: %+v, %v", arguments, reply, err)
		}
	}
}
