package toolcall

import (
	"strings"

	"miniclaude/lazyregexp"
)

// maxFalseStarts bounds the parse attempts on text with many prefixes that resemble a tool call.
const maxFalseStarts = 200

// toolCallSpan is a sequence of consecutive tool calls within a text.
type toolCallSpan struct {
	start, end int
	calls      []rawCall
	hasMarker  bool // delimited by a model family's tool call markers, outside inline code
	isFenced   bool
}

var (
	fenceOpenPattern    = lazyregexp.Compile("^```+ *(\\w*) *\r?\n")
	familyMarkerPattern = lazyregexp.Compile(`^(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)`)
)

// findSpans returns the tool call spans in text. Text inside a call is never parsed as another call.
// If expectsCalls is set, a call may start within a line, and a marker without a parsable call is a malformed call.
func (t Registry) findSpans(text string, expectsCalls bool) (spans []toolCallSpan) {
	falseStarts := 0
	for offset := 0; offset < len(text) && falseStarts < maxFalseStarts; {
		c := scanner{remaining: text[offset:]}
		isLineStart := offset == 0 || text[offset-1] == '\n' || strings.HasSuffix(text[:offset], ": ")
		span := toolCallSpan{start: offset}
		var fence []string
		if isLineStart {
			c.remaining = strings.TrimLeft(c.remaining, " \t")
			fence = c.consumeMatch(fenceOpenPattern)
		}
		hasMarker := strings.ContainsAny(text[offset:offset+1], "<[tf") && markerPattern().MatchString(c.remaining)
		isInlineCall := expectsCalls && strings.HasPrefix(strings.TrimPrefix(c.remaining, "["), `{"name"`) // a server may omit the marker, a control token
		if span.isFenced = fence != nil; span.isFenced || hasMarker || isInlineCall || isLineStart && t.canStartCall(c.remaining) {
			span.hasMarker = hasMarker || fence != nil && strings.HasPrefix(fence[1], "tool")
			span.calls = t.parseCallSequence(&c, span.hasMarker, expectsCalls && !span.isFenced)
			if fence != nil && !c.consumePrefix("```") && c.remaining != "" {
				span.calls = nil // a fenced block with other content is source code
			}
			if expectsCalls && span.calls == nil && isLineStart && !span.isFenced && familyMarkerPattern().MatchString(text[offset:]) {
				span.calls, c.remaining = []rawCall{{err: errMalformed}}, ""
			}
			falseStarts++
		}
		switch {
		case span.calls != nil:
			span.end = len(text) - len(c.remaining)
			spans, offset = append(spans, span), span.end
			falseStarts--
		case fence != nil:
			_, after, _ := strings.Cut(strings.TrimLeft(text[offset:], " \t"), "\n```")
			offset = len(text) - len(after)
		case text[offset] == '`':
			line, _, _ := strings.Cut(text[offset+1:min(len(text), offset+1000)], "\n")
			offset += strings.IndexByte(line, '`') + 2 // skip inline code or an unmatched backtick
		default:
			offset++
		}
	}
	return spans
}

func (t Registry) canStartCall(text string) bool {
	if name := callNamePattern().FindStringSubmatch(strings.TrimPrefix(text, "<")); name != nil {
		return t.findTool(name[1]) != nil
	}
	return strings.IndexAny(text, "{[") == 0 || markerPattern().MatchString(text)
}

// parseCallSequence parses consecutive calls. Unless hasMarker is set, it accepts only calls to
// registered tools and, if expectsJSONCall is set, JSON objects with a name and arguments.
func (t Registry) parseCallSequence(c *scanner, hasMarker, expectsJSONCall bool) (calls []rawCall) {
	for {
		lookahead := *c
		lookahead.skipSpace()
		if calls != nil && !t.canStartCall(lookahead.remaining) {
			return calls
		}
		nextCalls := lookahead.parseCalls()
		if nextCalls == nil {
			return calls
		}
		for _, call := range nextCalls {
			isRequestedFormat := expectsJSONCall && call.isJSON && !call.isFlat
			if !hasMarker && !isRequestedFormat && !t.isPlausibleCall(call) {
				return calls
			}
		}
		*c, calls = lookahead, append(calls, nextCalls...)
	}
}

func (t Registry) isPlausibleCall(call rawCall) bool {
	tool := t.findTool(call.name)
	if call.isJSON { // in other syntaxes, a qualified name such as re.search is source code
		tool = t.findQualifiedTool(call.name)
	}
	if tool == nil || !call.isFlat {
		return tool != nil
	}
	for _, key := range call.arguments.keys {
		if tool.findParameter(key) == nil {
			return false
		}
	}
	return len(call.arguments.keys) > 0 || len(tool.required) == 0
}

// isSpanAmbiguous reports whether span may be an example instead of a call. It decides by the
// position of the prose before and after span, not by its wording, so every language is treated alike.
func isSpanAmbiguous(span toolCallSpan, before, after string, expectsCalls bool) bool {
	isFirst, isLast := strings.TrimSpace(before) == "", strings.TrimSpace(after) == ""
	if expectsCalls && !span.isFenced { // the format that the prompt requested
		return !span.hasMarker && !isLast
	}
	return !isLast || !isFirst && !span.hasMarker
}
