package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

const discoveryTimeout = 3 * time.Second

// ConnectServer identifies the server at endpoint, whose scheme and /v1 suffix are optional.
func ConnectServer(ctx context.Context, endpoint, apiKey string) (*Server, error) {
	baseURL, err := ParseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	server := newServer(baseURL, apiKey)
	if err := server.detectKind(ctx); err != nil && !HasCause(err, CauseRouteNotFound) { // some servers implement only the chat route
		return nil, err
	}
	return server, nil
}

// ParseEndpoint validates endpoint and returns the server's base URL, without /v1.
func ParseEndpoint(endpoint string) (*url.URL, error) {
	endpoint = strings.TrimSpace(endpoint)
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	baseURL, err := url.Parse(endpoint)
	if err != nil || baseURL.Hostname() == "" || baseURL.RawQuery != "" || baseURL.Scheme != "http" && baseURL.Scheme != "https" {
		return nil, errors.New("the endpoint is not an http or https URL; expected a value such as http://127.0.0.1:8080")
	}
	if baseURL.User != nil {
		return nil, errors.New("the endpoint contains a user name or password; remove it and set MC_API_KEY instead")
	}
	if net.ParseIP(baseURL.Hostname()).IsUnspecified() {
		baseURL.Host = strings.TrimSuffix("127.0.0.1:"+baseURL.Port(), ":")
	}
	baseURL.Path = strings.TrimSuffix(strings.TrimRight(baseURL.Path, "/"), "/v1")
	baseURL.Fragment = ""
	return baseURL, nil
}

// ListDefaultEndpoints returns the default addresses of Ollama, llama-server, LM Studio and vLLM.
func ListDefaultEndpoints(ollamaHost string) []string {
	return []string{parseOllamaHost(ollamaHost), "127.0.0.1:8080", "127.0.0.1:9931", "127.0.0.1:1234", "127.0.0.1:8000"}
}

// DiscoverServer returns the first server among endpoints that identifies itself as a known ServerKind.
// Before identification it sends only GET requests, without apiKey.
func DiscoverServer(ctx context.Context, endpoints []string, apiKey string) (*Server, error) {
	var triedHosts []string
	unidentifiedURL := ""
	for _, endpoint := range endpoints {
		baseURL, err := ParseEndpoint(endpoint)
		if err != nil {
			return nil, fmt.Errorf("OLLAMA_HOST: %w", err)
		}
		server := newServer(baseURL, "")
		probeContext, cancel := context.WithTimeout(ctx, discoveryTimeout)
		err = server.detectKind(probeContext)
		cancel()
		switch {
		case errors.Is(err, context.Canceled) || HasCause(err, CauseModelLoading):
			return nil, err
		case err == nil && server.Kind != OpenAICompatible:
			server.apiKey = apiKey
			return server, nil
		case err == nil && server.hasModelList:
			unidentifiedURL = cmp.Or(unidentifiedURL, server.GetURL())
		}
		triedHosts = append(triedHosts, baseURL.Host)
	}
	if unidentifiedURL != "" {
		return nil, &Error{CauseNoServer, fmt.Sprintf("the server at %[1]s lists models but does not identify itself, as is the case for mlx_lm.server; "+
			"to send your code to it, run: git config --global mc.endpoint %[1]s", unidentifiedURL)}
	}
	return nil, &Error{CauseNoServer, fmt.Sprintf("no inference server at %s; start one, or set its URL with: git config --global mc.endpoint URL", strings.Join(triedHosts, ", "))}
}

// detectKind sets s.Kind. It returns an error if the server is not Ollama and has no OpenAI-compatible model list.
func (s *Server) detectKind(ctx context.Context) error {
	rootBody, err := s.fetchBody(ctx, "/", nil, s.metadataTimeout)
	if HasCause(err, CauseNoServer) {
		return err
	}
	if strings.HasPrefix(string(rootBody), "Ollama is running") {
		s.Kind = Ollama
		return nil
	}
	list, err := fetchJSON[openAIModelList](ctx, s, "/v1/models", nil)
	s.hasModelList = list.Data != nil
	for _, model := range list.Data {
		switch model.OwnedBy {
		case "llamacpp":
			s.Kind = LlamaCpp
		case "vllm":
			s.Kind = VLLM
		case "organization_owner":
			s.Kind = LMStudio
		}
	}
	return err
}
