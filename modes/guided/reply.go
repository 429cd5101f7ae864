package guided

import (
	"encoding/json"
	"strings"

	"miniclaude/lazyregexp"
)

const questionMarks = "?？؟"

// Reply is a tutor reply, in Markdown.
type Reply struct {
	Remark   string `json:"remark"` // evidence, a hint, an explanation or the recap
	Question string `json:"question"`
}

// String formats the reply for display and storage.
func (r Reply) String() string { return strings.TrimSpace(r.Remark + "\n\n" + r.Question) }

var (
	getFencePattern        = lazyregexp.Compile("(?:```+|~~~+)(?:[\\w+#-]*\n)?")
	getEmphasisPattern     = lazyregexp.Compile(`\B\*\*(\pL[^*]*[\pL\d.:?])\*\*\B`)
	getIndentedCodePattern = lazyregexp.Compile("(?m)^(?:\t|    )\\s*([^\\s`][^`\n]*)$")
)

// modelOutput has the fields of all the response schemas.
type modelOutput struct {
	Reply
	Language string `json:"language"`
	Request  string `json:"request"`
	Name     string `json:"name"`
}

// parseModelOutput parses JSON or, for servers that ignore schemas, takes plain
// text as the question. Truncated JSON yields no field. Each field is one line.
func parseModelOutput(text string) modelOutput {
	var output modelOutput
	text = strings.TrimSpace(text)
	if object := strings.TrimSpace(strings.TrimPrefix(text, "```json")); strings.HasPrefix(object, "{") {
		_ = json.NewDecoder(strings.NewReader(object)).Decode(&output)
	} else {
		output.Question = text
	}
	output.Remark, output.Question = flattenToLine(output.Remark), flattenToLine(output.Question)
	return output
}

// flattenToLine joins text into one line and converts code blocks to inline code, so
// a reply cannot reveal an indentation fix by quoting the learner's own lines.
func flattenToLine(text string) string {
	if getFencePattern().MatchString(text) {
		segments := getFencePattern().Split(text, -1)
		for i := 1; i < len(segments); i += 2 {
			segments[i] = "`" + strings.TrimSpace(segments[i]) + "`"
		}
		text = strings.Join(segments, " ")
	} else {
		text = getIndentedCodePattern().ReplaceAllString(text, "`$1`")
	}
	return strings.Join(strings.Fields(getEmphasisPattern().ReplaceAllString(text, "$1")), " ")
}

// extractFirstQuestion truncates text after the first question mark outside inline code. It returns "" if there is none.
func extractFirstQuestion(text string) string {
	inCode := false
	for i, r := range text {
		if r == '`' {
			inCode = !inCode
		} else if !inCode && strings.ContainsRune(questionMarks, r) {
			return text[:i+len(string(r))]
		}
	}
	return ""
}

// formatInlineCode returns text as a Markdown code span. Backticks in it become apostrophes, so that it cannot end the span.
func formatInlineCode(text string) string { return "`" + strings.ReplaceAll(text, "`", "'") + "`" }
