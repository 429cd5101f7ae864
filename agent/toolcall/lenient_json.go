package toolcall

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"miniclaude/lazyregexp"
)

const maxNestingDepth = 64

// These messages are sent to the model.
var (
	errTruncated      = errors.New("the call was cut off before its end")
	errMalformed      = errors.New("its arguments are not valid JSON")
	errNestingTooDeep = errors.New("its arguments are nested more than 64 deep")
)

type valueKind int

const (
	kindScalar valueKind = iota // a number, true, false or null, in JSON syntax
	kindString
	kindArray
	kindObject
)

// jsonValue is a JSON value that preserves key order and duplicate keys.
type jsonValue struct {
	kind  valueKind
	text  string
	keys  []string // for an object, parallel to items
	items []jsonValue
}

func (v *jsonValue) appendField(key string, item jsonValue) {
	v.keys, v.items = append(v.keys, key), append(v.items, item)
}

// getField returns the value of the first of keys that is present in the object.
func (v jsonValue) getField(keys ...string) (jsonValue, bool) {
	for _, key := range keys {
		if i := slices.Index(v.keys, key); i >= 0 {
			return v.items[i], true
		}
	}
	return jsonValue{}, false
}

func (v jsonValue) encodeJSON() string {
	switch v.kind {
	case kindScalar:
		return v.text
	case kindString:
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(v.text)
		return strings.TrimSuffix(quoted.String(), "\n")
	}
	items := make([]string, len(v.items))
	for i, item := range v.items {
		if items[i] = item.encodeJSON(); v.kind == kindObject {
			items[i] = jsonValue{kind: kindString, text: v.keys[i]}.encodeJSON() + ":" + items[i]
		}
	}
	if v.kind == kindArray {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

var (
	bareWordPattern = lazyregexp.Compile(`^[\w.+-]+`)
	nextKeyPattern  = lazyregexp.Compile(`^(?:"(?:[^"\\]|\\.)*"|'[^'\n]*'|[\w-]+)\s*[:=]`)
)

// scanner is a lenient JSON parser. It also accepts Python and JavaScript literals,
// extra commas, raw newlines and unescaped quotes. It parses valid JSON
// exactly, and never completes a truncated value.
type scanner struct {
	remaining string
	depth     int
}

func (c *scanner) skipSpace() { c.remaining = strings.TrimLeft(c.remaining, " \t\r\n") }

func (c *scanner) consumePrefix(prefix string) (found bool) {
	c.remaining, found = strings.CutPrefix(c.remaining, prefix)
	return found
}

// consumeMatch consumes a match of the anchored pattern and returns its groups, or nil.
func (c *scanner) consumeMatch(pattern func() *regexp.Regexp) []string {
	groups := pattern().FindStringSubmatch(c.remaining)
	if groups != nil {
		c.remaining = c.remaining[len(groups[0]):]
	}
	return groups
}

func (c *scanner) getSyntaxError() error {
	if c.remaining == "" {
		return errTruncated
	}
	return errMalformed
}

// parseValue parses one value. closer is the closing bracket of the enclosing container, or ':' for a key.
func (c *scanner) parseValue(closer byte) (jsonValue, error) {
	if c.depth++; c.depth > maxNestingDepth {
		return jsonValue{}, errNestingTooDeep
	}
	defer func() { c.depth-- }()
	c.skipSpace()
	switch {
	case strings.HasPrefix(c.remaining, "{{"):
		c.consumePrefix("{")
		inner, err := c.parseValue('}')
		c.skipSpace()
		c.consumePrefix("}")
		return inner, err
	case c.consumePrefix("{"):
		return c.parseMembers('}')
	case c.consumePrefix("["):
		return c.parseMembers(']')
	}
	for _, delimiter := range []string{`<|"|>`, "<escape>", "`"} { // raw string delimiters: no escape sequences
		if c.consumePrefix(delimiter) {
			body, err := c.consumeUntil(delimiter)
			return jsonValue{kind: kindString, text: body}, err
		}
	}
	for _, quote := range []string{`"""`, `'''`, `"`, `'`} {
		if c.consumePrefix(quote) {
			return c.parseString(quote, closer)
		}
	}
	bareWord := c.consumeMatch(bareWordPattern)
	if bareWord == nil {
		return jsonValue{}, c.getSyntaxError()
	}
	if normalized := strings.Replace(strings.ToLower(bareWord[0]), "none", "null", 1); closer != ':' && json.Valid([]byte(normalized)) {
		return jsonValue{kind: kindScalar, text: normalized}, nil
	}
	return jsonValue{kind: kindString, text: bareWord[0]}, nil
}

func (c *scanner) consumeUntil(end string) (string, error) {
	body, rest, found := strings.Cut(c.remaining, end)
	if c.remaining = rest; !found {
		return "", errTruncated
	}
	return body, nil
}

// parseMembers parses up to closer: array items, object fields, or the arguments
// of a Python call, where a positional argument has an empty key.
func (c *scanner) parseMembers(closer byte) (jsonValue, error) {
	container := jsonValue{kind: kindObject}
	if closer == ']' {
		container.kind = kindArray
	}
	for {
		c.remaining = strings.TrimLeft(c.remaining, " \t\r\n,")
		if c.consumePrefix(string(closer)) {
			return container, nil
		}
		key := jsonValue{}
		if closer == '}' || closer == ')' && nextKeyPattern().MatchString(c.remaining) {
			var err error
			if key, err = c.parseValue(':'); err != nil {
				return container, err
			}
			if c.skipSpace(); !c.consumePrefix(":") && !c.consumePrefix("=") {
				return container, c.getSyntaxError()
			}
		}
		item, err := c.parseValue(closer)
		container.appendField(key.text, item)
		if err != nil {
			return container, err
		}
		c.skipSpace()
		switch {
		case c.remaining != "" && (c.remaining[0] == ',' || c.remaining[0] == closer):
		case closer == '}' && item.kind == kindObject && slices.Contains(argumentKeys, key.text):
			return container, nil // the arguments are complete; only the envelope's closing brace is missing
		default:
			return container, c.getSyntaxError()
		}
	}
}

// parseString parses a string literal. A quote terminates it only if the inner quotes are balanced and a delimiter follows.
func (c *scanner) parseString(quote string, closer byte) (jsonValue, error) {
	var body strings.Builder
	isBalanced := true
	for c.remaining != "" {
		switch {
		case c.consumePrefix(quote):
			if len(quote) > 1 || closer == ':' || isBalanced && c.isAtDelimiter(closer) {
				return jsonValue{kind: kindString, text: body.String()}, nil
			}
			isBalanced = !isBalanced
			body.WriteString(quote)
		case c.consumePrefix(`\`):
			body.WriteString(c.parseEscape())
		default:
			body.WriteByte(c.remaining[0])
			c.remaining = c.remaining[1:]
		}
	}
	return jsonValue{}, errTruncated
}

func (c scanner) isAtDelimiter(closer byte) bool {
	c.skipSpace()
	hasComma := c.consumePrefix(",")
	c.skipSpace()
	return c.remaining == "" || c.remaining[0] == closer || hasComma && (closer != '}' || nextKeyPattern().MatchString(c.remaining))
}

var unicodeEscapePattern = lazyregexp.Compile(`^u(?:[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|[[:xdigit:]]{4})`)

// parseEscape decodes the sequence after a backslash. A non-JSON escape, as in a regular expression, is kept verbatim.
func (c *scanner) parseEscape() string {
	if code := c.consumeMatch(unicodeEscapePattern); code != nil {
		var decoded string
		_ = json.Unmarshal([]byte(`"\`+code[0]+`"`), &decoded)
		return decoded
	}
	if c.remaining == "" || !strings.Contains(`nrtbf\"'/`, c.remaining[:1]) {
		return `\`
	}
	letter := c.remaining[:1]
	c.remaining = c.remaining[1:]
	if decoded, err := strconv.Unquote(`"\` + letter + `"`); err == nil {
		return decoded
	}
	return letter
}
