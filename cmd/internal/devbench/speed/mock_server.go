//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

const (
	modelName   = "scripted"
	contextSize = 16384 // agents size their repository maps by it
)

// request contains the relevant fields of a chat completion, Responses or Ollama chat request.
type request struct {
	Stream       bool
	Instructions string
	Messages     []message
	Input        []message
	Tools        []json.RawMessage
}

type message struct {
	Role    string
	Content json.RawMessage // a string, or a list of parts
}

// reply is a text reply, or a tool call if tool is set.
type reply struct {
	text, tool string
	arguments  map[string]string
}

// exchange is one request and its reply, with timestamps.
type exchange struct {
	request                   request
	reply                     reply
	requestTime, responseTime time.Time
}

// mockServer implements the subset of three protocols that the agents need, and responds without delay.
type mockServer struct {
	*httptest.Server

	mutex     sync.Mutex
	script    func(request) reply
	exchanges []exchange
}

func startServer() *mockServer {
	s := &mockServer{}
	routes := http.NewServeMux()
	for route, body := range map[string]string{
		"GET /v1/models": fmt.Sprintf(`{"data":[{"id":%q,"owned_by":"llamacpp","meta":{"n_params":8e9,"size":4900000000}}]}`, modelName),
		"GET /props":     fmt.Sprintf(`{"default_generation_settings":{"n_ctx":%d}}`, contextSize),
		"POST /api/show": fmt.Sprintf(`{"model_info":{"llama.context_length":%d}}`, contextSize),
	} {
		routes.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
	}
	routes.HandleFunc("POST /v1/chat/completions", s.newHandler(writeCompletion))
	routes.HandleFunc("POST /v1/responses", s.newHandler(writeResponse))
	routes.HandleFunc("POST /api/chat", s.newHandler(writeOllamaChat))
	s.Server = httptest.NewServer(routes)
	return s
}

// setScript clears the recorded exchanges and uses script for subsequent replies.
func (s *mockServer) setScript(script func(request) reply) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.script, s.exchanges = script, nil
}

func (s *mockServer) getExchanges() []exchange {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.exchanges)
}

func (s *mockServer) newHandler(write func(w http.ResponseWriter, e exchange, id int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		e := exchange{requestTime: time.Now()}
		if err := json.NewDecoder(r.Body).Decode(&e.request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		e.reply = s.script(e.request)
		write(w, e, len(s.exchanges))
		e.responseTime = time.Now()
		if len(s.exchanges) > 0 {
			e.request = request{} // only the first request is analysed; retaining all would exhaust memory in a long session
		}
		s.exchanges = append(s.exchanges, e)
	}
}

// getToolCallLatencies returns, for each tool call, the time from its reply to the next request.
func getToolCallLatencies(exchanges []exchange) (durations []time.Duration) {
	for i := 1; i < len(exchanges); i++ {
		if previous := exchanges[i-1]; previous.reply.tool != "" {
			durations = append(durations, exchanges[i].requestTime.Sub(previous.responseTime))
		}
	}
	return durations
}

func marshalJSON[T string | map[string]string](value T) string {
	data, _ := json.Marshal(value) // marshalling strings cannot fail
	return string(data)
}

func writeCompletion(w http.ResponseWriter, e exchange, id int) {
	messageJSON, finish := `{"role":"assistant","content":`+marshalJSON(e.reply.text)+`}`, "stop"
	if e.reply.tool != "" {
		messageJSON, finish = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":0,"id":"call%d","type":"function","function":{"name":%q,"arguments":%s}}]}`,
			id, e.reply.tool, marshalJSON(marshalJSON(e.reply.arguments))), "tool_calls"
	}
	const usage = `"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}`
	if !e.request.Stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"r%d","choices":[{"index":0,"message":%s,"finish_reason":%q}],%s}`, id, messageJSON, finish, usage)
		return
	}
	writeEvents(w, fmt.Sprintf(`{"id":"r%d","choices":[{"index":0,"delta":%s}]}`, id, messageJSON),
		fmt.Sprintf(`{"id":"r%d","choices":[{"index":0,"delta":{},"finish_reason":%q}],%s}`, id, finish, usage), "[DONE]")
}

func writeResponse(w http.ResponseWriter, e exchange, id int) {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + marshalJSON(e.reply.text) + `}]}`
	if e.reply.tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":"call%d","name":%q,"arguments":%s}`, id, e.reply.tool, marshalJSON(marshalJSON(e.reply.arguments)))
	}
	writeEvents(w, `{"type":"response.output_item.done","item":`+item+`}`, fmt.Sprintf(`{"type":"response.completed","response":{"id":"r%d"}}`, id))
}

func writeOllamaChat(w http.ResponseWriter, e exchange, _ int) {
	fmt.Fprintf(w, `{"model":%q,"message":{"role":"assistant","content":%s},"done":true,"done_reason":"stop","prompt_eval_count":100,"eval_count":10}`+"\n",
		modelName, marshalJSON(e.reply.text))
}

func writeEvents(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}
