// Package llmtest provides a scripted inference server on loopback for tests. It emulates llama-server.
package llmtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"miniclaude/agent/llm"
)

// ModelName is the name of the server's only model.
const ModelName = "scripted"

// Reply is the scripted response to one request.
type Reply struct {
	Content          string     `json:"content"`
	Reasoning        string     `json:"reasoning"`
	Calls            []ToolCall `json:"calls"`
	FinishReason     string     `json:"finish"` // "stop" when empty
	Status           int        `json:"status"` // fail with this HTTP status and Content as the message
	ShouldDisconnect bool       `json:"break"`  // end the stream without a finish reason
	ShouldHang       bool       `json:"hang"`   // send Content, then block until the client disconnects
	DelayMS          int        `json:"delay_ms"`
	ShouldRepeat     bool       `json:"repeat"` // reuse this reply for every later request
	// Intent makes this the reply to an intent request. Without such an entry at the head
	// of the script, an intent request is answered with Server.Intent and is not recorded.
	Intent string `json:"intent"`
	// After makes this the reply to a text completion whose prefix ends with it; "*" matches any prefix. Such
	// entries are used in order, apart from the chat replies. A text completion that matches none gets no text.
	After string `json:"after"`
	// FirstTokens are the probabilities that a text completion reports for its first token.
	FirstTokens map[string]float64 `json:"first_tokens"`
}

// ToolCall is a native tool call. Arguments is a JSON object, or a JSON string whose value is sent verbatim.
type ToolCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// NewTextReply returns a reply that contains only text.
func NewTextReply(text string) Reply { return Reply{Content: text} }

// NewToolCallReply returns a reply that contains one native tool call.
func NewToolCallReply(name, arguments string) Reply {
	return Reply{Calls: []ToolCall{{name, json.RawMessage(arguments)}}}
}

// Server responds to each chat request with the next scripted reply, and with status 500 after the last.
type Server struct {
	URL         string
	ContextSize int    // 16384 unless set before the first request
	Intent      string // "question" unless set before the first request
	// DeniesChanges is the answer to whether the task asks only for information. That request is not recorded.
	DeniesChanges bool
	// Respond, if set before the first request, replaces the script.
	Respond func(request string) Reply
	// RespondToText, if set before the first request, replaces the script for text completions.
	RespondToText func(prefix string) Reply
	Close         func()

	mutex      sync.Mutex
	script     []Reply
	textScript []Reply // the entries with After
	requests   []string
	prefixes   []string
}

// StartServer starts a server that the caller must Close.
func StartServer(script ...Reply) *Server {
	s := &Server{ContextSize: 16384, Intent: "question"}
	for _, reply := range script {
		if reply.After == "" {
			s.script = append(s.script, reply)
		} else {
			s.textScript = append(s.textScript, reply)
		}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":%q,"owned_by":"llamacpp","meta":{"n_params":8e9,"size":4900000000}}]}`, ModelName)
	})
	routes.HandleFunc("GET /props", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"default_generation_settings":{"n_ctx":%d}}`, s.ContextSize)
	})
	routes.HandleFunc("POST /v1/chat/completions", s.handleChat)
	routes.HandleFunc("POST /v1/completions", s.handleTextCompletion)
	listener := httptest.NewServer(routes)
	s.URL = listener.URL
	s.Close = func() {
		listener.CloseClientConnections()
		listener.Close()
	}
	return s
}

// New starts a server that is closed during test cleanup.
func New(t testing.TB, script ...Reply) *Server {
	s := StartServer(script...)
	t.Cleanup(s.Close)
	return s
}

// OpenModel connects to the server and opens its model.
func (s *Server) OpenModel(t testing.TB) *llm.Model {
	t.Helper()
	server, err := llm.ConnectServer(context.Background(), s.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	model, err := server.OpenModel(context.Background(), ModelName, llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// GetRequests returns the JSON body of each chat request received so far.
func (s *Server) GetRequests() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) dequeueReply(request string) Reply {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if strings.Contains(request, `"required":["user_wants"]`) {
		return NewTextReply(`{"user_wants":"` + map[bool]string{false: "action", true: "information"}[s.DeniesChanges] + `"}`)
	}
	isIntentRequest := strings.Contains(request, `"required":["intent"]`)
	if isIntentRequest && (len(s.script) == 0 || s.script[0].Intent == "") {
		return newIntentReply(s.Intent)
	}
	s.requests = append(s.requests, request)
	if s.Respond != nil {
		return s.Respond(request)
	}
	if len(s.script) == 0 {
		return Reply{Status: http.StatusInternalServerError, Content: "the script has no more replies"}
	}
	reply := s.script[0]
	if !reply.ShouldRepeat {
		s.script = s.script[1:]
	}
	if isIntentRequest {
		return newIntentReply(reply.Intent)
	}
	return reply
}

func newIntentReply(intent string) Reply { return NewTextReply(`{"intent":` + quoteJSON(intent) + "}") }

func (s *Server) handleChat(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	reply := s.dequeueReply(string(body))
	if !startStream(w, r, reply) {
		return
	}
	sendDelta := func(delta string) { fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{%s}}]}\n\n", delta) }
	for chunk := range slices.Chunk([]rune(reply.Reasoning), 7) {
		sendDelta(`"reasoning_content":` + quoteJSON(string(chunk)))
	}
	for chunk := range slices.Chunk([]rune(reply.Content), 7) {
		sendDelta(`"content":` + quoteJSON(string(chunk)))
	}
	for i, call := range reply.Calls {
		arguments := string(call.Arguments)
		_ = json.Unmarshal(call.Arguments, &arguments) // unquotes a string; an object is unchanged
		sendDelta(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":"call%d","function":{"name":%s}}]`, i, i, quoteJSON(call.Name)))
		sendDelta(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quoteJSON(arguments)))
	}
	finishStream(w, r, reply)
}

// startStream waits for the delay of reply and sends its status. It reports whether a stream must follow.
func startStream(w http.ResponseWriter, r *http.Request, reply Reply) bool {
	select {
	case <-time.After(time.Duration(reply.DelayMS) * time.Millisecond):
	case <-r.Context().Done():
		return false
	}
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
		fmt.Fprintf(w, `{"error":{"message":%s}}`, quoteJSON(reply.Content))
		return false
	}
	w.Header().Set("Content-Type", "text/event-stream")
	return true
}

func finishStream(w http.ResponseWriter, r *http.Request, reply Reply) {
	switch {
	case reply.ShouldHang:
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case !reply.ShouldDisconnect:
		fmt.Fprintf(w, "data: {\"choices\":[{\"finish_reason\":%q}]}\n\ndata: [DONE]\n\n", cmp.Or(reply.FinishReason, "stop"))
	}
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
