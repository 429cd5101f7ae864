package llm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	maxLineBytes   = 4 << 20
	maxReplyBytes  = 2 << 20
	maxStreamBytes = 256 << 20 // includes framing, so that an endless sequence of empty chunks terminates

	firstTokenTimeout = time.Hour // on a CPU, loading a model and processing a full context can take this long
	stallTimeout      = 2 * time.Minute
)

// StreamChat sends request and streams the reply. It returns an error if the stream ends before the reply is complete.
func (m *Model) StreamChat(ctx context.Context, request Request) (Reply, error) {
	if err := m.loadLMStudioModel(ctx); err != nil {
		return Reply{}, err
	}
	expectsTextCalls := m.template.textTools != nil && len(request.Tools) > 0
	request = m.template.adaptRequest(request)
	sampling := m.resolveSamplingParameters(request)
	reply, err := m.streamOnce(ctx, request, sampling)
	for m.removeLimitRejectedByVLLM(&sampling, err) {
		reply, err = m.streamOnce(ctx, request, sampling)
	}
	if errors.Is(err, errReasoningBudget) {
		reply, err = m.finishAfterReasoningBudget(ctx, request, sampling, reply)
	}
	if request.Schema != nil {
		recoverSchemaOutput(&reply)
	}
	reply.ExpectsTextCalls = expectsTextCalls
	return reply, err
}

// errReasoningBudget is returned by streamOnce together with the reasoning that was received.
var errReasoningBudget = errors.New("the reasoning exceeds its budget")

// streamRequest is an encoded request and the means to read its response.
type streamRequest struct {
	path                string
	body                []byte
	decode              func(line []byte, accumulator *streamAccumulator) (errorBody []byte)
	accumulator         streamAccumulator
	chunkTimeout        time.Duration
	reasoningChunkLimit int // 0 for no limit
}

// streamOnce sends one chat request and accumulates its stream.
func (m *Model) streamOnce(ctx context.Context, request Request, sampling samplingParameters) (Reply, error) {
	stream := streamRequest{path: "/v1/chat/completions", decode: decodeOpenAILine, accumulator: streamAccumulator{request: request},
		chunkTimeout: stallTimeout, reasoningChunkLimit: m.getReasoningChunkLimit(sampling)}
	encode := m.encodeOpenAIRequest
	if m.Server.Kind == Ollama {
		stream.path, stream.decode, encode = "/api/chat", decodeOllamaLine, m.encodeOllamaRequest
		if len(request.Tools) > 0 {
			stream.chunkTimeout = ollamaToolCallTimeout
		}
	}
	if m.template.mayOpenThinkTag && request.Schema == nil {
		stream.accumulator.lookaheadChunks = sampling.reasoningBudget
	}
	var err error
	if stream.body, err = encode(request, sampling); err != nil {
		return Reply{}, err
	}
	return m.readStream(ctx, stream)
}

// readStream sends one HTTP request and accumulates its response.
func (m *Model) readStream(ctx context.Context, stream streamRequest) (Reply, error) {
	accumulator, chunkTimeout := &stream.accumulator, cmp.Or(m.options.StallTimeout, stream.chunkTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stallError := m.newStallError(accumulator.request)
	watchdog := time.AfterFunc(firstTokenTimeout, func() { cancel(stallError) })
	defer watchdog.Stop()
	responseBody, err := m.Server.sendRequest(ctx, stream.path, stream.body)
	if err != nil {
		return Reply{}, err
	}
	defer responseBody.Close()

	canOmitFinishChunk := func() bool { return accumulator.stopOffset > 0 || m.Server.canOmitFinishChunk(accumulator) }
	limitedBody := &io.LimitedReader{R: responseBody, N: maxStreamBytes}
	scanner := bufio.NewScanner(limitedBody)
	scanner.Buffer(nil, maxLineBytes)
	for !accumulator.isClosed && scanner.Scan() {
		previousByteCount := accumulator.byteCount
		if errorBody := stream.decode(scanner.Bytes(), accumulator); errorBody != nil {
			if !scanner.Scan() && (scanner.Err() != nil || limitedBody.N == 0) {
				break // the line was truncated by the read error or the size limit
			}
			return Reply{}, m.Server.parseServerError(0, errorBody)
		}
		if accumulator.byteCount > maxReplyBytes {
			return Reply{}, m.newSizeLimitError("a reply", maxReplyBytes)
		}
		isReasoning := !accumulator.isFinished && accumulator.content.Len() == 0 && len(accumulator.calls) == 0
		switch limit := stream.reasoningChunkLimit; {
		case accumulator.byteCount == previousByteCount:
		case isReasoning && limit > 0 && accumulator.chunkCount > limit:
			return accumulator.buildReply(), errReasoningBudget
		case accumulator.stopOffset > 0:
			watchdog.Reset(min(chunkTimeout, thinkCloseTimeout))
		case canOmitFinishChunk():
			watchdog.Reset(min(chunkTimeout, llamaCppPostToolCallTimeout))
		default:
			watchdog.Reset(chunkTimeout)
		}
	}
	switch {
	case accumulator.isFinished || scanner.Err() == nil && limitedBody.N > 0 && accumulator.detectRepetitionAbort():
		return accumulator.buildReply(), nil
	case errors.Is(context.Cause(ctx), stallError) && canOmitFinishChunk():
		return accumulator.buildReply(), nil
	case errors.Is(scanner.Err(), bufio.ErrTooLong):
		return Reply{}, m.newSizeLimitError("a line", maxLineBytes)
	case limitedBody.N == 0:
		return Reply{}, m.newSizeLimitError("a stream", maxStreamBytes)
	}
	return Reply{}, m.Server.wrapConnectionError(ctx, CauseOther, cmp.Or(scanner.Err(), io.ErrUnexpectedEOF))
}

func (m *Model) newStallError(request Request) error {
	message := fmt.Sprintf("%s has stalled; check its log or restart it, then try again", m.Server)
	if len(request.Tools) > 0 {
		message += "; if the log shows the model still generating, try: git config mc.toolCalling constrained"
	}
	return &Error{CauseOther, message}
}

func (m *Model) newSizeLimitError(subject string, limitBytes int) error {
	return &Error{CauseOther, fmt.Sprintf("%s sent %s of over %d MB; restart it, or try another model", m.Server, subject, limitBytes>>20)}
}

type wireTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

func convertToWireTools(tools []Tool) []wireTool {
	var payload []wireTool
	for _, tool := range tools {
		payload = append(payload, wireTool{"function", tool})
	}
	return payload
}
