package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// ErrorCause classifies a failed request so that the caller can choose a recovery.
type ErrorCause int

// The causes of an Error.
const (
	CauseOther             ErrorCause = iota
	CauseNoServer                     // the connection failed
	CauseModelLoading                 // the server is still loading its model
	CauseModelNotFound                // the server does not have the model
	CauseRouteNotFound                // the server does not implement the API route
	CauseContextOverflow              // the prompt exceeds the context size
	CauseToolsUnsupported             // the model or server does not support tool calling
	CauseMalformedToolCall            // the server could not parse the model's tool call
	CauseTransient                    // the server is busy or restarting, so a retry may succeed
)

// Error is a server or model failure. Message includes the recommended action.
type Error struct {
	Cause   ErrorCause
	Message string
}

func (e *Error) Error() string { return e.Message }

// HasCause reports whether err is an Error with the given cause.
func HasCause(err error, cause ErrorCause) bool {
	var serverError *Error
	return errors.As(err, &serverError) && serverError.Cause == cause
}

var transientStatuses = []int{http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// contextOverflowPhrases are in lower case.
var contextOverflowPhrases = []string{
	"context size",                     // llama-server, Ollama
	"context length", "context window", // Ollama, vLLM
	"n_ctx", "trying to keep the first", // LM Studio
}

// parseServerError classifies an error response by status and by the phrases that each server uses in body.
func (s *Server) parseServerError(status int, body []byte) *Error {
	message := extractErrorMessage(body)
	containsAny := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(strings.ToLower(message), phrase) {
				return true
			}
		}
		return false
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return &Error{CauseOther, fmt.Sprintf("%s rejected the API key; set MC_API_KEY to the key that it was started with", s)}
	case status >= 300 && status < 400:
		return &Error{CauseOther, fmt.Sprintf("%s responded with a redirect, which is never followed; set mc.endpoint to the server's direct URL", s)}
	case status == http.StatusServiceUnavailable && containsAny("loading model"):
		return &Error{CauseModelLoading, fmt.Sprintf("%s is still loading its model; try again in a moment", s)}
	case containsAny("error loading model", "failed to load", "unable to load model", "requires more system memory"):
		return &Error{CauseOther, fmt.Sprintf("%s could not load the model: %s; check its log, or choose another model from git mc models", s, message)}
	case containsAny(contextOverflowPhrases...):
		return &Error{CauseContextOverflow, fmt.Sprintf("the context is full (%s); start a new session with --new, or raise mc.contextSize or the server's context size", message)}
	case containsAny("does not support tools", "--jinja", "--enable-auto-tool-choice"):
		return &Error{CauseToolsUnsupported, fmt.Sprintf("%s does not support tool calling (%s); run: git config mc.toolCalling auto", s, message)}
	case containsAny("parsing tool call", "xml syntax error", "failed to parse input", "does not match the expected", "failed to parse tool call"):
		return &Error{CauseMalformedToolCall, fmt.Sprintf("%s could not parse the model's tool call (%s); try: git config mc.toolCalling constrained", s, message)}
	case slices.Contains(transientStatuses, status):
		return &Error{CauseTransient, fmt.Sprintf("%s is unavailable: %s; try again in a moment", s, cmp.Or(message, http.StatusText(status)))}
	case status == http.StatusNotFound && containsAny("model"):
		return &Error{CauseModelNotFound, fmt.Sprintf("%s does not have the model (%s); git mc models lists the available models", s, message)}
	case status == http.StatusNotFound:
		return &Error{CauseRouteNotFound, fmt.Sprintf("%s does not implement a required OpenAI API route; check mc.endpoint, and specify the model with --model", s)}
	}
	return &Error{CauseOther, fmt.Sprintf("%s failed: %s; check its log, or run git mc doctor", s, cmp.Or(message, http.StatusText(status)))}
}

// extractErrorMessage returns the first 300 characters of the message in body, for any supported error envelope.
func extractErrorMessage(body []byte) string {
	var envelope struct {
		Error   json.RawMessage
		Message string
	}
	text := string(body)
	if json.Unmarshal(body, &envelope) == nil {
		if len(envelope.Error) > 0 {
			return extractErrorMessage(envelope.Error)
		}
		text = cmp.Or(envelope.Message, text)
	} else {
		_ = json.Unmarshal(body, &text) // unquotes a JSON string; other text is unchanged
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
}
