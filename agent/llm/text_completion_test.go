package llm

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestTextCompletionKeepsWhitespaceAndReportsFirstTokens(t *testing.T) {
	const top = `{"top_logprobs":[{"token":"<think>","logprob":-2},{"token":"\n ","logprob":0}]}`
	ollama, llamaCpp := buildOllamaResponses(""), buildLlamaCppResponses("")
	ollama["/api/generate"] = `{"response":"\n ","logprobs":[` + top + `]}` + "\n" + `{"response":"x","logprobs":[{}]}` + "\n" + `{"done":true,"done_reason":"length"}` + "\n"
	llamaCpp["/v1/completions"] = `data: {"choices":[{"text":"\n ","logprobs":{"content":[` + top + `]}}]}` + "\n" +
		`data: {"choices":[{"text":"x","logprobs":null,"finish_reason":"length"}]}` + "\n"
	vllm := map[string]string{
		"/v1/models": `{"data":[{"id":"m","owned_by":"vllm"}]}`,
		"/v1/completions": `data: {"choices":[{"text":"\n ","logprobs":{"top_logprobs":[{"<think>":-2,"\n ":0}]}}]}` + "\n" +
			`data: {"choices":[{"text":"x","logprobs":{"top_logprobs":[{"x":0}]},"finish_reason":"length"}]}` + "\n",
	}
	for name, test := range map[string]struct {
		responses      map[string]string
		expectedFields []string
	}{
		"Ollama":       {ollama, []string{`"raw":true`, `"logprobs":true`, `"top_logprobs":2`, `"num_predict":2`, `"shift":false`}},
		"llama-server": {llamaCpp, []string{`"logprobs":2`, `"max_tokens":2`}},
		"vLLM":         {vllm, []string{`"logprobs":2`, `"max_tokens":2`}},
	} {
		t.Run(name, func(t *testing.T) {
			server := startFakeServer(t, test.responses)
			reply, err := openTestModel(t, server.URL, Options{}).CompleteText(t.Context(), TextRequest{Prefix: "if a", MaxTokens: 2, AlternativeCount: 2})
			if tokens := reply.FirstTokens; err != nil || reply.Content != "\n x" || !reply.IsTruncated ||
				len(tokens) != 2 || tokens[0] != (TokenProbability{"\n ", 1}) || tokens[1].Probability != math.Exp(-2) {
				t.Fatalf("reply is %+v, error %v", reply, err)
			}
			expectSubstrings(t, server.getRequestLog(), append(test.expectedFields, `"prompt":"if a"`, `"temperature":0`)...)
		})
	}
}

func TestRequestIsRepeatedWhenAKeptAliveConnectionCloses(t *testing.T) {
	var requestCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			_, _ = io.WriteString(w, buildLlamaCppResponses("")[r.URL.Path])
		case requestCount.Add(1) == 2:
			panic(http.ErrAbortHandler)
		default:
			_, _ = io.WriteString(w, `data: {"choices":[{"text":"x","finish_reason":"length"}]}`+"\n")
		}
	}))
	defer server.Close()
	model := openTestModel(t, server.URL, Options{})
	for range 2 {
		if reply, err := model.CompleteText(t.Context(), TextRequest{Prefix: "a", MaxTokens: 1}); err != nil || reply.Content != "x" {
			t.Fatalf("reply is %+v, error %v", reply, err)
		}
	}
}
