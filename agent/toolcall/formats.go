package toolcall

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
)

// rawCall is a parsed call whose tool and parameter names are not yet resolved.
type rawCall struct {
	name      string
	arguments jsonValue
	isJSON    bool // the name and the arguments are one JSON object
	isFlat    bool // the arguments are siblings of the name key, so any JSON object with a "name" matches
	err       error
}

var (
	nameKeys     = []string{"tool", "tool_name", "name", "function", "action"}
	argumentKeys = []string{"arguments", "parameters", "args", "params", "input", "action_input", "tool_input"}
)

const (
	openingMarkers = `<(?:\w+:)?(?:tool_calls?|tool_use|tools|function_calls?)>|<\|tool_calls?\w*(?:begin|start)\|>|<\|tool_call\|?>|<\|python_tag\|>|` +
		`\[TOOL_(?:CALLS|REQUEST)\]|<｜tool▁calls?▁begin｜>|<｜DSML｜\w+_calls>|<start_function_call>|functools|` +
		`(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w+ )?to=functions\.`
	closingMarkers = `</(?:\w+:|｜DSML｜)?(?:\w+_calls?|tool_use|tools|function|invoke)>|<tool_call\|>|<end_function_call>|\[END_TOOL_REQUEST\]|` +
		`<[|｜][\w▁]*(?:end|eo[mt]_id|call)[|｜]>`
	openingTags = `<function[= ]|<(?:｜DSML｜)?invoke `
)

var (
	markerPattern      = lazyregexp.Compile(`^(?:` + openingMarkers + `|` + openingTags + `)`)
	callPrefixPattern  = lazyregexp.Compile(`^(?:\s|` + openingMarkers + `|call:|function<｜tool▁sep｜>|print\()*`)
	callSuffixPattern  = lazyregexp.Compile(`^\)?(?:[\s;,]|` + closingMarkers + `)*`)
	callNamePattern    = lazyregexp.Compile(`^([A-Za-z_][\w.-]*)(?::\d+)?`)
	nameSuffixPattern  = lazyregexp.Compile(`^(?:\s|\[CALL_ID\]\w+|\[ARGS\]|<\|channel\|>\w+|<[|｜][\w▁]+[|｜]>|json)*`)
	jsonFencePattern   = lazyregexp.Compile("^```(?:json)?")
	functionTagPattern = lazyregexp.Compile(`^<(?:function|(?:｜DSML｜)?invoke)(?:=| name=)"?([\w.-]+)"?>?`)
	plainTagPattern    = lazyregexp.Compile(`^<(\w+)>`)
	// A parameter tag has three syntaxes; each captures the key in its own group.
	parameterTagPattern = lazyregexp.Compile(`^\s*(?:<(?:｜DSML｜)?parameter(?:=| name=)"?([\w-]+)"?(?: \w+="\w*")*[>=]|<arg_key>\s*([\w-]+)\s*</arg_key>\s*<arg_value>|<(\w+)>)`)
	functionEndPattern  = lazyregexp.Compile(`^\s*(?:</|$)`)
)

// parseCalls parses one call or one list of calls in any model family's format. It returns nil if the text is not a call.
func (c *scanner) parseCalls() []rawCall {
	c.consumeMatch(callPrefixPattern)
	defer c.consumeMatch(callSuffixPattern)
	if tag := c.consumeMatch(functionTagPattern); tag != nil {
		return []rawCall{c.parseCallArguments(tag[1])}
	}
	if tag := c.consumeMatch(plainTagPattern); tag != nil {
		call := c.parseCallArguments(tag[1])
		if c.skipSpace(); !c.consumePrefix("</" + tag[1] + ">") {
			call.err = cmp.Or(call.err, errTruncated)
		}
		return []rawCall{call}
	}
	if inner := (scanner{remaining: c.remaining}); inner.consumePrefix("[") && inner.consumeMatch(callNamePattern) != nil && inner.consumePrefix("(") {
		return c.parsePythonCallList()
	}
	if strings.HasPrefix(c.remaining, "{") || strings.HasPrefix(c.remaining, "[") {
		parsed, err := c.parseValue('}')
		calls := extractJSONCalls(parsed)
		for i := range calls {
			calls[i].isJSON, calls[i].err = true, cmp.Or(err, calls[i].err)
		}
		return calls
	}
	name := c.consumeMatch(callNamePattern)
	if name == nil {
		return nil
	}
	if c.consumeMatch(nameSuffixPattern); strings.IndexAny(c.remaining, "{(<`") != 0 {
		return nil
	}
	return []rawCall{c.parseCallArguments(name[1])}
}

func (c *scanner) parsePythonCallList() (calls []rawCall) {
	c.consumePrefix("[")
	for name := c.consumeMatch(callNamePattern); name != nil; name = c.consumeMatch(callNamePattern) {
		calls = append(calls, c.parseCallArguments(name[1]))
		c.remaining = strings.TrimLeft(c.remaining, ", \n")
	}
	if !c.consumePrefix("]") {
		last := &calls[len(calls)-1]
		last.err = cmp.Or(last.err, c.getSyntaxError())
	}
	return calls
}

// parseCallArguments parses the arguments after a tool name: JSON, a Python argument list or XML tags.
func (c *scanner) parseCallArguments(name string) rawCall {
	call := rawCall{name: name}
	c.skipSpace()
	isFenced := c.consumeMatch(jsonFencePattern) != nil
	switch c.skipSpace(); {
	case c.consumePrefix("("):
		call.arguments, call.err = c.parseMembers(')')
		if len(call.arguments.items) == 1 && call.arguments.keys[0] == "" && call.arguments.items[0].kind == kindObject {
			call.arguments = call.arguments.items[0]
		}
	case strings.HasPrefix(c.remaining, "{"):
		call.arguments, call.err = c.parseValue('}')
	default:
		call.arguments, call.err = c.parseTaggedArguments()
	}
	if c.skipSpace(); isFenced {
		c.consumePrefix("```")
	}
	return call
}

func (c *scanner) parseTaggedArguments() (jsonValue, error) {
	arguments := jsonValue{kind: kindObject}
	for tag := c.consumeMatch(parameterTagPattern); tag != nil; tag = c.consumeMatch(parameterTagPattern) {
		closingTag := "</" + tag[3] + ">"
		switch {
		case strings.Contains(tag[0], "DSML"):
			closingTag = "</｜DSML｜parameter>"
		case tag[1] != "":
			closingTag = "</parameter>"
		case tag[2] != "":
			closingTag = "</arg_value>"
		}
		body, err := c.consumeUntil(closingTag)
		// A closing tag that is not followed by another tag is part of the value.
		for err == nil && !functionEndPattern().MatchString(c.remaining) && !parameterTagPattern().MatchString(c.remaining) && strings.Contains(c.remaining, closingTag) {
			continuation, _ := c.consumeUntil(closingTag)
			body += closingTag + continuation
		}
		if err != nil {
			return arguments, err
		}
		if inner, hasLeadingNewline := strings.CutPrefix(body, "\n"); hasLeadingNewline {
			body = strings.TrimSuffix(inner, "\n")
		}
		arguments.appendField(tag[1]+tag[2]+tag[3], jsonValue{kind: kindString, text: body})
	}
	if !functionEndPattern().MatchString(c.remaining) {
		return arguments, errMalformed
	}
	return arguments, nil
}

// extractJSONCalls returns the calls in a JSON value.
func extractJSONCalls(v jsonValue) (calls []rawCall) {
	if v.kind == kindArray {
		for _, item := range v.items {
			calls = append(calls, extractJSONCalls(item)...)
		}
		return calls
	}
	if inner, ok := v.getField("tool_calls", "tool_call", "function_call", "function"); ok && inner.kind != kindString {
		return extractJSONCalls(inner)
	}
	name, ok := v.getField(nameKeys...)
	if !ok || name.kind != kindString {
		return nil
	}
	if arguments, ok := v.getField(argumentKeys...); ok {
		_, isDefinition := arguments.getField("properties") // a tool definition, not a call
		if isDefinition {
			return nil
		}
		call := rawCall{name: name.text, arguments: arguments}
		if arguments.kind == kindString {
			call.arguments, call.err = parseArgumentString(arguments.text)
		}
		return []rawCall{call}
	}
	call := rawCall{name: name.text, arguments: jsonValue{kind: kindObject}, isFlat: true}
	for i, key := range v.keys {
		if !slices.Contains(nameKeys, key) || v.items[i].text != name.text {
			call.arguments.appendField(key, v.items[i])
		}
	}
	return []rawCall{call}
}

// parseArgumentString parses arguments sent as a string, which may be double-encoded or duplicated.
func parseArgumentString(raw string) (jsonValue, error) {
	c := scanner{remaining: strings.TrimSpace(raw)}
	if c.remaining == "" || c.remaining == "null" {
		return jsonValue{kind: kindObject}, nil
	}
	c.consumeMatch(jsonFencePattern)
	arguments, err := c.parseValue('}')
	if err == nil && arguments.kind == kindString && strings.HasPrefix(strings.TrimSpace(arguments.text), "{") {
		return parseArgumentString(arguments.text)
	}
	for c.consumeMatch(callSuffixPattern); err == nil && strings.Trim(c.remaining, "}` \n") != ""; c.consumeMatch(callSuffixPattern) {
		if duplicate, _ := c.parseValue('}'); duplicate.encodeJSON() != arguments.encodeJSON() {
			err = errMalformed
		}
	}
	return arguments, err
}
