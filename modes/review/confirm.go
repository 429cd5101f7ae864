package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

const (
	// The lines around a hunk that a comparison shows.
	comparisonLinesBefore, comparisonLinesAfter = 12, 6

	correctionQuestion = "This line has a bug: `%s`. %s Write the corrected line."
	correctionSchema   = `{"type":"object","properties":{"line":{"type":"string","maxLength":300}},"required":["line"],"additionalProperties":false}`
	comparisonSchema   = `{"type":"object","properties":{"correct":{"type":"string","enum":["A","B","both"]}},"required":["correct"],"additionalProperties":false}`
)

type correctionReply struct{ Line *string }

func (c *correctionReply) isComplete() bool { return c.Line != nil }

type comparisonReply struct{ Correct string }

func (c *comparisonReply) isComplete() bool {
	return slices.Contains([]string{"A", "B", "both"}, c.Correct)
}

// A comparison is the new code and an alternative to it, in their context.
type comparison struct{ before, current, alternative, after []string }

// confirmClaim reports whether the model upholds a claim on an example, and then prefers an alternative to the new code in
// both orders. Small models agree with most claims, so the comparison does not contain the claim or say which version is new.
func (a partReviewer) confirmClaim(ctx context.Context, p diffPart, quotedLine diffLine, message string) (bool, error) {
	var verdict verdictReply
	if err := a.requestCached(ctx, a.buildPartMessages(formatConfirmQuestion(quotedLine, message)), verdictSchema, &verdict); err != nil || verdict.Verdict != "bug" {
		return false, err
	}
	c, isRewrite := p.compareWithOldCode(quotedLine)
	if !isRewrite {
		var correction correctionReply
		question := fmt.Sprintf(correctionQuestion, formatExcerpt(quotedLine.text), message)
		if err := a.requestCached(ctx, a.buildPartMessages(question), correctionSchema, &correction); err != nil {
			return false, err
		}
		c = p.compareWithCorrection(quotedLine, *correction.Line)
	}
	if stripWhitespace(strings.Join(c.current, "")) == stripWhitespace(strings.Join(c.alternative, "")) {
		return false, nil
	}
	for _, alternativeLabel := range []string{"B", "A"} {
		var reply comparisonReply
		prompt := c.formatPrompt(p.path, a.commitMessages, alternativeLabel)
		if err := a.requestCached(ctx, []llm.Message{llm.NewUserMessage(prompt)}, comparisonSchema, &reply); err != nil || reply.Correct != alternativeLabel {
			return false, err
		}
	}
	return true, nil
}

// compareWithOldCode compares the two sides of the hunk that has quotedLine. isRewrite is false if
// the hunk mostly adds code, to which the old side is no alternative.
func (p diffPart) compareWithOldCode(quotedLine diffLine) (c comparison, isRewrite bool) {
	start := slices.Index(p.lines, quotedLine)
	end := start + 1
	for start > 0 && p.lines[start-1].isChanged() {
		start--
	}
	for end < len(p.lines) && p.lines[end].isChanged() {
		end++
	}
	c = p.newComparison(start, end)
	c.alternative = selectLineTexts(p.lines[start:end], '+')
	return c, quotedLine.sign == '-' || c.alternative != nil && len(c.current) <= 2*len(c.alternative)+2
}

// compareWithCorrection compares the added quotedLine with the model's correction of it.
func (p diffPart) compareWithCorrection(quotedLine diffLine, correction string) comparison {
	index := slices.Index(p.lines, quotedLine)
	c := p.newComparison(index, index+1)
	indentation := textedit.GetIndent(quotedLine.text)
	c.alternative = []string{indentation + strings.TrimSpace(strings.TrimPrefix(correction, "+"))}
	return c
}

func (p diffPart) newComparison(start, end int) comparison {
	before, after := selectLineTexts(p.lines[:start], '-'), selectLineTexts(p.lines[end:], '-')
	return comparison{
		before:  before[max(0, len(before)-comparisonLinesBefore):],
		current: selectLineTexts(p.lines[start:end], '-'),
		after:   after[:min(len(after), comparisonLinesAfter)],
	}
}

func selectLineTexts(lines []diffLine, excludedSign byte) (texts []string) {
	for _, line := range lines {
		if line.sign != excludedSign {
			texts = append(texts, line.text)
		}
	}
	return texts
}

// formatPrompt puts the text that both orders share first, for the server's prompt cache.
func (c comparison) formatPrompt(path, commitMessages, alternativeLabel string) string {
	formatVersion := func(lines []string) string {
		if lines == nil {
			return "(nothing)"
		}
		return strings.Join(lines, "\n")
	}
	first, second := c.current, c.alternative
	if alternativeLabel == "A" {
		first, second = second, first
	}
	goal := ""
	if commitMessages != "" {
		goal = "Goal: " + commitMessages + "\n"
	}
	return fmt.Sprintf("%sFile: %s\n%s\n\nThere are two versions of <GAP>.\nVersion A:\n%s\nVersion B:\n%s\n\n"+
		"Which version is correct for all inputs: A, B or both? Answer in JSON.",
		goal, path, strings.Join(slices.Concat(c.before, []string{"<GAP>"}, c.after), "\n"), formatVersion(first), formatVersion(second))
}
