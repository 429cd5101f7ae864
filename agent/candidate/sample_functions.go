package candidate

import (
	"context"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/filetype"
	"miniclaude/tools/refactor"
	"miniclaude/tools/textedit"
)

const (
	maxBodyTokens   = 400
	maxRewriteBytes = 4000 // of a function that is rewritten whole
	rewriteScore    = 1.5
)

// sampleBody samples a body for f from its signature and documentation.
func (s *sampler) sampleBody(ctx context.Context, f *function, temperature float64) error {
	findEnd := func(body string) (length int, isComplete bool) {
		for line := range strings.Lines(body) {
			if strings.TrimSpace(line) != "" && len(textedit.GetIndent(line)) <= len(f.indent) {
				return length, true
			}
			length += len(line)
		}
		return length, false
	}
	reply, err := s.completeText(ctx, llm.TextRequest{
		Prefix: s.formatPrefix(f, f.bodyStart) + "\n", MaxTokens: maxBodyTokens, Temperature: temperature, Seed: s.nextSeed(),
		ShouldStopStream: func(content string) bool { _, isComplete := findEnd(content); return isComplete },
	})
	length, _ := findEnd(reply.Content)
	body := strings.TrimRight(reply.Content[:length], " \t\n")
	if err != nil || reply.IsTruncated || body == "" {
		return err
	}
	if strings.HasPrefix(f.text[f.bodyEnd:], "}") {
		body += "\n" + f.indent
	}
	s.addPatch(f, textEdit{f.bodyStart, f.bodyEnd, "\n" + body}, f.Score/s.topFunctionScore*rewriteScore)
	return nil
}

// sampleRewrite asks for a corrected version of f. A model also changes lines that were
// right, so each changed run of lines, and each token change in it, is tried alone first.
func (s *sampler) sampleRewrite(ctx context.Context, f *function, temperature float64) error {
	if len(f.text)-(f.docstring.End-f.docstring.Start) > maxRewriteBytes {
		return nil
	}
	verb, context := "Fix the bug in", ""
	if f.isStub {
		verb, context = "Implement", f.neighbours
	}
	shown := f.text
	if !f.docstring.IsEmpty() {
		shown = strings.TrimPrefix(f.formatPrefix(f.bodyStart), f.heading) + f.text[f.bodyStart:]
	}
	fence := "```" + strings.ToLower(filetype.DetectLanguage(f.Path)) + "\n"
	prompt := fence + s.formatFailure(f.Path) + formatComment(f.Path, f.Path) + context + f.heading + shown + "```\n\n" + s.instruction +
		verb + " `" + f.Name + "`, so that the test passes. Reply with the new version of this function in one code block, without docstrings or explanation."
	reply, err := s.streamChat(ctx, llm.Request{
		Messages: []llm.Message{llm.NewUserMessage(prompt)}, MaxTokens: llm.EstimateTokens(shown) + maxBodyTokens, Temperature: temperature,
		ShouldStopStream: func(content string) bool { return strings.Count("\n"+content, "\n```") >= 2 },
	})
	_, block, hasBlock := strings.Cut(reply.Content, "```")
	if err != nil || !hasBlock || reply.IsTruncated {
		return err
	}
	code, _, _ := strings.Cut(block[textedit.SkipLines(block, 1):], "\n```")
	text, isValid := f.mergeCode(code)
	if !isValid {
		return nil
	}
	weight := f.Score / s.topFunctionScore
	if f.isStub {
		s.addPatch(f, textEdit{0, len(f.text), text}, weight*rewriteScore)
		return nil
	}
	// The whole rewrite ranks above the long tail of token edits, and below each of its parts.
	wholeScore := weight * rewriteScore / 4
	s.addPatch(f, textEdit{0, len(f.text), text}, wholeScore)
	for _, hunk := range diffLines(f.text, text) {
		s.addPatch(f, hunk, wholeScore+weight*rewriteScore*weighSize(f.text, hunk))
		s.addTokenChanges(f, hunk, weight*rewriteScore)
	}
	return nil
}

// mergeCode returns the text of f after the edit engine has applied code. Changes to other definitions are dropped.
func (f *function) mergeCode(code string) (text string, isValid bool) {
	merged, err := refactor.MergeCode(refactor.MergeRequest{Path: f.Path, Source: f.source, Code: code, Targets: []string{f.Name}})
	if err != nil {
		return "", false
	}
	text = f.text
	edits := diffLines(f.source, merged.Source)
	for i := len(edits) - 1; i >= 0; i-- {
		if edit := edits[i]; edit.start >= f.start && edit.end <= f.start+len(f.text) {
			text = textEdit{edit.start - f.start, edit.end - f.start, edit.replacement}.applyTo(text)
		}
	}
	return text, text != f.text
}
