// Package toolcall extracts tool calls from model output: native calls with
// invalid JSON or aliased names, and calls written as text in any model
// family's format. It never completes a truncated call, and marks a call
// that may be only an example.
package toolcall

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Reply is the model output to parse.
type Reply struct {
	Content, Reasoning string
	NativeCalls        []NativeCall
	IsTruncated        bool
	// ExpectsTextCalls is set if the prompt asked for calls as text, so that such a call is no repair.
	ExpectsTextCalls bool
}

// NativeCall is a tool call that the server parsed.
type NativeCall struct{ Name, Arguments string }

// Call is a resolved tool call. Arguments is a JSON object, even if Err is set.
type Call struct {
	Name      string
	Arguments json.RawMessage
	Repair    string // describes the repair; "" if the call was well formed
	Err       error  // why the call must not run; the message is sent to the model
}

// ErrAmbiguous marks an otherwise valid call that may be only an example.
var ErrAmbiguous = errors.New("it stands within other text, so it may be only an example; to make the call, send it alone")

// ParseReply returns the calls in reply, and its content with the calls removed.
func (t Registry) ParseReply(reply Reply) (calls []Call, prose string) {
	prose = reply.Content
	for _, native := range reply.NativeCalls {
		calls = append(calls, t.parseNativeCall(native))
	}
	if calls == nil {
		calls, prose = t.parseTextCalls(reply.Content, reply.ExpectsTextCalls)
	}
	// Reasoning may contain discarded calls, so a call counts only if it ends the reasoning of an otherwise empty reply.
	if calls == nil && strings.TrimSpace(prose) == "" {
		reasoning := strings.TrimSpace(reply.Reasoning)
		if spans := t.findSpans(reasoning, false); spans != nil && spans[len(spans)-1].end == len(reasoning) {
			for _, call := range spans[len(spans)-1].calls {
				calls = append(calls, t.resolveCall(call, "found in the reasoning"))
			}
		}
	}
	for i := range calls {
		if reply.IsTruncated {
			calls[i].Err = errTruncated
		}
	}
	return slices.CompactFunc(calls, func(a, b Call) bool {
		return a.Name == b.Name && string(a.Arguments) == string(b.Arguments)
	}), prose
}

func (t Registry) parseNativeCall(native NativeCall) Call {
	c := scanner{remaining: strings.TrimSpace(native.Name)}
	call := rawCall{}
	if name := c.consumeMatch(callNamePattern); name != nil {
		call.name = name[1]
	}
	call.arguments, call.err = parseArgumentString(native.Arguments)
	if c.consumeMatch(nameSuffixPattern); c.remaining != "" && len(call.arguments.items) == 0 { // the server included the arguments in the name
		call = c.parseCallArguments(call.name)
	} else if t.findQualifiedTool(native.Name) != nil {
		call.name = native.Name
	}
	repair := ""
	if native.Arguments != "" && !json.Valid([]byte(native.Arguments)) {
		repair = "its invalid JSON was repaired"
	}
	return t.resolveCall(call, repair)
}

func (t Registry) parseTextCalls(content string, expectsCalls bool) (calls []Call, prose string) {
	spans, repair := t.findSpans(content, expectsCalls), "it was written as text"
	if expectsCalls {
		repair = ""
	}
	proseOffset := 0
	for i, span := range spans {
		previousEnd, nextStart := 0, len(content)
		if i > 0 {
			previousEnd = spans[i-1].end
		}
		if i+1 < len(spans) {
			nextStart = spans[i+1].start
		}
		isAmbiguous := isSpanAmbiguous(span, content[previousEnd:span.start], content[span.end:nextStart], expectsCalls)
		for _, rawCall := range span.calls {
			call := t.resolveCall(rawCall, repair)
			if isAmbiguous {
				call.Err = cmp.Or(call.Err, ErrAmbiguous)
			}
			calls = append(calls, call)
		}
		prose, proseOffset = prose+content[proseOffset:span.start], span.end
	}
	if calls == nil {
		return nil, content
	}
	return calls, strings.TrimSpace(prose + content[proseOffset:])
}

func (t Registry) resolveCall(raw rawCall, repair string) Call {
	call := Call{Name: fmt.Sprintf("%.64s", cmp.Or(raw.name, "unnamed")), Arguments: json.RawMessage("{}"), Repair: repair}
	tool := t.findQualifiedTool(raw.name)
	if raw.name == "" && raw.err != nil {
		call.Err = raw.err
		return call
	}
	if tool == nil {
		call.Err = fmt.Errorf("there is no tool %s", call.Name)
		return call
	}
	if tool.name != raw.name {
		call.Name, call.Repair = tool.name, cmp.Or(repair, "it was named "+call.Name)
	}
	if call.Err = raw.err; call.Err != nil {
		return call
	}
	normalized, err := tool.normalizeArguments(raw.arguments)
	if call.Err = err; err == nil {
		call.Arguments = json.RawMessage(normalized.encodeJSON())
	}
	return call
}
