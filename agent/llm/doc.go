// Package llm discovers a local inference server and streams chat completions from it.
// It is the only package that opens network connections.
//
// A workaround for a server quirk belongs in one of these files:
//
//   - server_NAME.go: behaviour of one server, such as its timeouts, model metadata and field names.
//   - protocol_openai.go, protocol_ollama.go: request encoding and stream decoding of one wire format.
//   - template.go, text_tools.go: rewriting a request for a chat template that would lose or reject part of it.
//   - sampling.go, reasoning.go: sampling values per model family, token limits and the reasoning budget.
//   - stream_accumulator.go: irregular chunks from any server, such as inline think tags.
//   - errors.go: the phrases by which a server's error message is classified.
//
// To add a server, declare its ServerKind in http_client.go, add its signature and default
// port in discovery.go, and call its server_NAME.go from models.go or chat.go.
package llm
