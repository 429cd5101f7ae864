package llm

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

const (
	thinkOpenTag  = "<think>"
	thinkCloseTag = "</think>"
)

// streamAccumulator builds a Reply from stream chunks and separates inline reasoning from the content.
type streamAccumulator struct {
	request Request

	content, reasoning    repetitionBuffer
	calls                 []*partialToolCall
	pendingContent        string // buffered content that may be the prefix of a think tag
	isInThinkTag          bool
	lastChunk             string // with surrounding whitespace trimmed
	identicalChunkCount   int
	byteCount, chunkCount int
	firstChunkTime        time.Time

	stopOffset      int // length of the content when ShouldStopStream returned true, else 0
	lookaheadChunks int // see checkStopCondition

	isFinished bool // the reply is complete, though a usage chunk may follow
	isClosed   bool // no further chunks are read
	result     Reply
}

type partialToolCall struct {
	index     int
	id, name  string
	arguments repetitionBuffer
}

func (a *streamAccumulator) appendChunk(buffer *repetitionBuffer, chunk string) {
	if a.chunkCount == 0 {
		a.firstChunkTime = time.Now()
	}
	a.chunkCount++
	if a.identicalChunkCount++; strings.TrimSpace(chunk) != a.lastChunk {
		a.lastChunk, a.identicalChunkCount = strings.TrimSpace(chunk), 1
	}
	a.byteCount += len(chunk)
	buffer.WriteString(chunk)
	// A tool call that arrives in one chunk is complete, so it is not checked for repetition.
	if buffer.Len() > len(chunk) && buffer.detectRepetition() {
		a.result.HasRepetition, a.result.IsTruncated, a.isFinished, a.isClosed = true, true, true, true
	}
}

func (a *streamAccumulator) addReasoning(chunk string) {
	if chunk == "" {
		return
	}
	a.appendChunk(&a.reasoning, chunk)
	if a.request.OnDelta != nil {
		a.request.OnDelta(Delta{Reasoning: chunk})
	}
}

func (a *streamAccumulator) addVisibleContent(chunk string) {
	if chunk == "" {
		return
	}
	a.appendChunk(&a.content, chunk)
	if a.request.OnDelta != nil && a.stopOffset == 0 {
		a.request.OnDelta(Delta{Content: chunk})
	}
	a.moveUnopenedReasoning(len(chunk))
	a.checkStopCondition()
}

// addContent appends a chunk of the content field, which may start with reasoning in think tags.
func (a *streamAccumulator) addContent(chunk string) {
	text := a.pendingContent + chunk
	a.pendingContent = ""
	if !a.isInThinkTag && a.content.Len() == 0 {
		if text = strings.TrimLeft(text, " \r\n"); text == "" && chunk != "" {
			a.lastChunk, a.identicalChunkCount = "", a.identicalChunkCount+1
		}
		if len(text) < len(thinkOpenTag) && strings.HasPrefix(thinkOpenTag, text) {
			a.pendingContent = text
			return
		}
		text, a.isInThinkTag = strings.CutPrefix(text, thinkOpenTag)
	}
	if !a.isInThinkTag {
		a.addVisibleContent(text)
		return
	}
	if reasoning, rest, hasCloseTag := strings.Cut(text, thinkCloseTag); hasCloseTag {
		a.addReasoning(reasoning)
		a.isInThinkTag = false
		a.addContent(rest)
		return
	}
	if tagIndex := strings.LastIndexByte(text, '<'); tagIndex >= 0 && strings.HasPrefix(thinkCloseTag, text[tagIndex:]) {
		text, a.pendingContent = text[:tagIndex], text[tagIndex:]
	}
	a.addReasoning(text)
}

// addToolCall appends a tool call fragment. Some servers use index 0 for every call, so a new id also starts a new call.
func (a *streamAccumulator) addToolCall(index int, id, name, arguments string) {
	var call *partialToolCall
	for _, existing := range a.calls {
		if existing.index == index && (id == "" || existing.id == "" || id == existing.id) {
			call = existing
		}
	}
	if call == nil {
		call = &partialToolCall{index: index}
		a.calls = append(a.calls, call)
		a.byteCount += 1024 // so that maxReplyBytes also bounds the number of calls
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	a.appendChunk(&call.arguments, arguments)
}

// isLastToolCallComplete reports whether the last call's arguments are a complete JSON object.
func (a *streamAccumulator) isLastToolCallComplete() bool {
	if len(a.calls) == 0 {
		return false
	}
	arguments := a.calls[len(a.calls)-1].arguments.String()
	return strings.HasSuffix(arguments, "}") && json.Valid([]byte(arguments))
}

func (a *streamAccumulator) buildReply() Reply {
	reply := a.result
	reply.Content, reply.Reasoning = a.content.String(), a.reasoning.String()
	if a.isInThinkTag {
		reply.Reasoning += a.pendingContent
	} else {
		reply.Content += a.pendingContent
	}
	if a.stopOffset > 0 {
		reply.Content, reply.IsTruncated, reply.HasRepetition = reply.Content[:a.stopOffset], false, false
	}
	for _, call := range a.calls {
		reply.Calls = append(reply.Calls, ToolCall{ID: call.id, Name: call.name, Arguments: call.arguments.String()})
	}
	reply.Usage.PromptTokens = cmp.Or(reply.Usage.PromptTokens, a.request.EstimateTokens())
	reply.Usage.CompletionTokens = cmp.Or(reply.Usage.CompletionTokens, a.chunkCount)
	if elapsed := time.Since(a.firstChunkTime).Seconds(); reply.Usage.TokensPerSecond == 0 && a.chunkCount > 1 && elapsed > 0 {
		reply.Usage.TokensPerSecond = float64(reply.Usage.CompletionTokens) / elapsed
	}
	return reply
}
