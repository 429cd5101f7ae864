package review

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/llm"
)

const instructions = `You review changes to code and answer in JSON on one line.
A bug is a wrong result, a crash, lost data or a security hole in the new code, where + marks the changed lines.
Style, naming, tests and code that is not shown are not bugs. Many changes have no bug.
To list bugs, quote the one line at fault exactly and say briefly what goes wrong. Quote a removed line only if removing it is the bug.
To check a claim, try the new code on an example. Claims are often wrong.`

const findQuestion = "List the bugs."

// buildFewShotExamples shows each reply type once. Small models copy reply length
// and format from examples more than from instructions.
func buildFewShotExamples() []llm.Message {
	return []llm.Message{
		llm.NewUserMessage("File: stock.rb\nRemoved:\n-  stock - 1\nNew code:\n def sell(stock, sold)\n+  left = stock + sold\n+  [left, 0].max\n end\n\n" + findQuestion),
		llm.NewAssistantMessage(`{"findings":[{"quote":"left = stock + sold","message":"Selling raises the stock.","severity":"high"}]}`),
		llm.NewUserMessage(formatConfirmQuestion(diffLine{sign: '+', text: "left = stock + sold"}, "Selling raises the stock.")),
		llm.NewAssistantMessage(`{"reason":"sell(5, 2) gives 7, but should give 3.","verdict":"bug"}`),
		llm.NewUserMessage("File: Text.java\nNew code:\n char initial(String s) {\n+  if (s.isEmpty()) return '?';\n   return s.charAt(0);\n }\n\n" + findQuestion),
		llm.NewAssistantMessage(`{"findings":[]}`),
		llm.NewUserMessage(formatConfirmQuestion(diffLine{sign: '+', text: "if (s.isEmpty()) return '?';"}, "An empty string crashes.")),
		llm.NewAssistantMessage(`{"reason":"initial(\"\") gives '?', as it should.","verdict":"fine"}`),
	}
}

const claimsSchema = `{"type":"object","properties":{"findings":{"type":"array","maxItems":5,"items":{"type":"object","properties":{
"quote":{"type":"string","maxLength":200},
"message":{"type":"string","maxLength":300},
"severity":{"type":"string","enum":["high","medium","low"]}},
"required":["quote","message","severity"],"additionalProperties":false}}},"required":["findings"],"additionalProperties":false}`

// reason precedes verdict, so that the verdict is conditioned on it.
const verdictSchema = `{"type":"object","properties":{"reason":{"type":"string","maxLength":300},"verdict":{"type":"string","enum":["bug","fine"]}},
"required":["reason","verdict"],"additionalProperties":false}`

type claim struct {
	Quote, Message string
	Severity       Severity
}

type claimsReply struct{ Findings []claim }

func (c *claimsReply) isComplete() bool {
	return c.Findings != nil && !slices.ContainsFunc(c.Findings, func(c claim) bool {
		return c.Severity.GetRank() == 0 || strings.TrimSpace(c.Message) == ""
	})
}

type verdictReply struct{ Verdict string }

func (v *verdictReply) isComplete() bool { return v.Verdict == "bug" || v.Verdict == "fine" }

// buildPreamble returns the prefix shared by all requests of a review, for the server's prompt cache.
func buildPreamble(rules string) []llm.Message {
	if rules != "" {
		rules = "\nBreaking one of this project's rules is also a bug:\n" + rules
	}
	return append([]llm.Message{llm.NewSystemMessage(instructions + rules)}, buildFewShotExamples()...)
}

// formatChangePrompt lists removed lines separately from the new code. Given a
// unified diff, small models report bugs in the lines that the change fixes.
func formatChangePrompt(p diffPart, commitMessages string) string {
	var text, removed, code strings.Builder
	flush := func() {
		if removed.Len() > 0 {
			text.WriteString("Removed:\n" + removed.String())
		}
		text.WriteString("New code:\n" + code.String() + "\n")
		removed.Reset()
		code.Reset()
	}
	if commitMessages != "" {
		text.WriteString("Commit message: " + commitMessages + "\n")
	}
	text.WriteString("File: " + p.path + "\n")
	next := p.lines[0].line
	for _, r := range p.lines {
		switch {
		case r.line > next && removed.Len() > 0:
			flush()
		case r.line > next:
			code.WriteString("...\n")
		}
		if next = r.line; r.sign == '-' {
			removed.WriteString("-" + r.text + "\n")
		} else {
			code.WriteString(string(r.sign) + r.text + "\n")
			next++
		}
	}
	flush()
	return text.String()
}

// formatConfirmQuestion is sent without the model's first reply, which would bias it to confirm.
func formatConfirmQuestion(quotedLine diffLine, message string) string {
	if quotedLine.sign == '-' {
		return fmt.Sprintf("Check this claim about removing `%s`: %s", formatExcerpt(quotedLine.text), message)
	}
	return fmt.Sprintf("Check this claim about `%s`: %s", formatExcerpt(quotedLine.text), message)
}
