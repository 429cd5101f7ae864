package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// ServerKind identifies an inference server implementation.
type ServerKind string

// The implementations that detectKind recognises, and OpenAICompatible for any other.
const (
	Ollama           ServerKind = "Ollama"
	LlamaCpp         ServerKind = "llama-server"
	LMStudio         ServerKind = "LM Studio"
	VLLM             ServerKind = "vLLM"
	OpenAICompatible ServerKind = "the server"
)

const maxBodyBytes = 8 << 20 // applies to non-streaming responses

// Server is one inference server. All its requests go to one address.
type Server struct {
	Kind ServerKind

	baseURL         *url.URL // without /v1
	apiKey          string
	client          *http.Client
	metadataTimeout time.Duration
	hasModelList    bool // it responded to /v1/models in the OpenAI format

	loadMutex sync.Mutex // guards Model.isLoadPending of its models
}

// newServer creates the program's only dialer. It connects to baseURL regardless of
// the request URL, uses no proxy and follows no redirect.
func newServer(baseURL *url.URL, apiKey string) *Server {
	port := baseURL.Port()
	if port == "" {
		port = baseURL.Scheme
	}
	address := net.JoinHostPort(baseURL.Hostname(), port)
	dialer := net.Dialer{Timeout: 5 * time.Second}
	return &Server{Kind: OpenAICompatible, baseURL: baseURL, apiKey: apiKey, metadataTimeout: 30 * time.Second, client: &http.Client{
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// GetURL returns the server's base URL.
func (s *Server) GetURL() string { return s.baseURL.String() }

// String returns the server's kind and host, for use in messages.
func (s *Server) String() string { return fmt.Sprintf("%s at %s", s.Kind, s.baseURL.Host) }

// IsRemote reports whether the server's host is not a loopback address.
func (s *Server) IsRemote() bool {
	host := s.baseURL.Hostname()
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// sendRequest sends a GET, or a POST if body is not nil, and returns the response body if the status is 200.
func (s *Server) sendRequest(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, s.GetURL()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// llama-server closes a kept-alive connection without notice. This entry is not sent; it lets the transport repeat the request on a new one.
	request.Header["Idempotency-Key"] = nil
	if s.apiKey != "" {
		request.Header.Set("Authorization", "Bearer "+s.apiKey)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, s.wrapConnectionError(ctx, CauseNoServer, err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		errorBody, _ := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
		if s.apiKey != "" {
			errorBody = bytes.ReplaceAll(errorBody, []byte(s.apiKey), []byte("[key]"))
		}
		return nil, s.parseServerError(response.StatusCode, errorBody)
	}
	return response.Body, nil
}

// wrapConnectionError converts a network error to an Error. If ctx was cancelled, it returns the cancellation cause.
func (s *Server) wrapConnectionError(ctx context.Context, cause ErrorCause, err error) error {
	if reason := context.Cause(ctx); reason != nil && reason != context.DeadlineExceeded { //nolint:errorlint // the bare sentinel
		return reason
	}
	if cause == CauseNoServer {
		return &Error{cause, fmt.Sprintf("no response from %s (%v); start it, or change mc.endpoint", s, findRootCause(err))}
	}
	return &Error{cause, fmt.Sprintf("%s sent an incomplete response (%v); check its log, then try again", s, findRootCause(err))}
}

func findRootCause(err error) error {
	for {
		wrapper, ok := err.(interface{ Unwrap() error })
		if !ok || wrapper.Unwrap() == nil {
			return err
		}
		err = wrapper.Unwrap()
	}
}

// fetchBody returns the body of a non-streaming response, up to maxBodyBytes.
func (s *Server) fetchBody(ctx context.Context, path string, body []byte, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	responseBody, err := s.sendRequest(ctx, path, body)
	if err != nil {
		return nil, err
	}
	defer responseBody.Close()
	data, err := io.ReadAll(io.LimitReader(responseBody, maxBodyBytes))
	if err != nil {
		return nil, s.wrapConnectionError(ctx, CauseOther, err)
	}
	return data, nil
}

// fetchJSON decodes a non-streaming JSON response.
func fetchJSON[T any](ctx context.Context, s *Server, path string, body []byte) (T, error) {
	var value T
	data, err := s.fetchBody(ctx, path, body, s.metadataTimeout)
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = &Error{CauseOther, fmt.Sprintf("%s returned an unexpected response for %s; check mc.endpoint", s, path)}
	}
	return value, err
}
