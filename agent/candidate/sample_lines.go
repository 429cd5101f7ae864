package candidate

import (
	"context"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

const (
	alternativeCount   = 20
	maxProbesPerLine   = 40
	maxStatementTokens = 96

	// The scores of sampled text, relative to the weight of its line.
	sampledLineScore = 0.8
	tokenChangeScore = 0.6
)

// suspectLine is a line of a function, with its suspiciousness relative to the likeliest line.
type suspectLine struct {
	function *function
	number   int
	weight   float64
}

// lineDivergence is an offset at which the model would have written a suspect line differently.
type lineDivergence struct {
	suspectLine
	divergence
}

// probeLine asks, at each token of line, what the model would write there. The model never sees
// the rest of the line, so it cannot copy the fault, and each request adds a few tokens to a cached prefix.
func (s *sampler) probeLine(ctx context.Context, line suspectLine) error {
	f := line.function
	start, end := f.findLine(line.number)
	text := f.text[start:end]
	offsets := listProbeOffsets(text, f.findCodeEnd(start, end)-start)
	for _, offset := range offsets[:min(len(offsets), maxProbesPerLine)] {
		reply, err := s.completeText(ctx, llm.TextRequest{Prefix: s.formatPrefix(f, start+offset), MaxTokens: 1, AlternativeCount: alternativeCount})
		if err != nil {
			return err
		}
		if len(reply.FirstTokens) == 0 && reply.Content != "" { // the server reports no probabilities
			reply.FirstTokens = []llm.TokenProbability{{Text: reply.Content, Probability: 0.5}}
		}
		edits, best, isPreferred := f.listTokenEdits(text, offset, reply.FirstTokens)
		for _, edit := range edits {
			s.addPatch(f, textEdit{start, end, edit.text}, line.weight*edit.score)
		}
		if isPreferred {
			s.mutex.Lock()
			s.divergences = append(s.divergences, lineDivergence{line, best})
			s.mutex.Unlock()
		}
	}
	return nil
}

// completeDivergences lets the model finish the statement at the count likeliest divergences that are left.
func (s *sampler) completeDivergences(ctx context.Context, count int) error {
	s.mutex.Lock()
	sortByScore(s.divergences, func(d lineDivergence) float64 { return d.weight * d.Probability })
	selected := slices.Clone(s.divergences[:min(count, len(s.divergences))])
	s.divergences = s.divergences[len(selected):]
	s.mutex.Unlock()
	slices.SortStableFunc(selected, func(a, b lineDivergence) int { return compareForCache(a.suspectLine, b.suspectLine) })
	for _, d := range selected {
		if err := s.sampleStatement(ctx, d.suspectLine, d.offset, d.Text, 0); err != nil {
			return err
		}
	}
	return nil
}

// sampleStatement samples the rest of line after offset and firstToken. It tries the result in place of the
// line, and each of its token changes alone. A whole new statement, with its block, is also tried as an insertion.
func (s *sampler) sampleStatement(ctx context.Context, line suspectLine, offset int, firstToken string, temperature float64) error {
	f := line.function
	start, end := f.findLine(line.number)
	original := f.text[start:end]
	head, indent := original[:offset]+firstToken, textedit.GetIndent(original)
	isWholeStatement := offset <= len(indent)
	findEnd := func(text string) (length int, isComplete bool) {
		if isWholeStatement {
			return findStatementEnd(text, indent)
		}
		newline := strings.IndexByte(text, '\n')
		return newline + 1, newline >= 0
	}
	text := head
	if _, isComplete := findEnd(text); !isComplete {
		reply, err := s.completeText(ctx, llm.TextRequest{
			Prefix: s.formatPrefix(f, start+offset) + firstToken, MaxTokens: maxStatementTokens, Temperature: temperature, Seed: s.nextSeed(),
			ShouldStopStream: func(content string) bool { _, isComplete := findEnd(head + content); return isComplete },
		})
		if err != nil {
			return err
		}
		if text += reply.Content; !reply.IsTruncated && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
	}
	length, isComplete := findEnd(text)
	if !isComplete || strings.TrimSpace(text[:length]) == "" {
		return nil
	}
	statement, firstLine := text[:length], text[:textedit.SkipLines(text, 1)]
	if isWholeStatement {
		s.addSizedPatch(f, textEdit{start, start, statement}, line.weight*sampledLineScore)
		if originalLength, isComplete := findStatementEnd(f.text[start:]+f.indent+"end\n", indent); isComplete {
			s.addSizedPatch(f, textEdit{start, min(start+originalLength, len(f.text)), statement}, line.weight*sampledLineScore)
		}
	}
	s.addSizedPatch(f, textEdit{start, end, firstLine}, line.weight*sampledLineScore)
	s.addTokenChanges(f, textEdit{start, end, firstLine}, line.weight)
	return nil
}

// addTokenChanges adds each changed run of lexemes in edit as a patch of its own, if edit changes only a few.
func (s *sampler) addTokenChanges(f *function, edit textEdit, weight float64) {
	const maxChangeCount = 4
	if changes := diffLexemes(f.text[edit.start:edit.end], edit.replacement); len(changes) <= maxChangeCount {
		for _, change := range changes {
			s.addSizedPatch(f, textEdit{edit.start + change.start, edit.start + change.end, change.replacement}, weight*tokenChangeScore/float64(len(changes)))
		}
	}
}

// findStatementEnd returns the length of the statement at indent that starts text, with its comments and its blocks.
func findStatementEnd(text, indent string) (length int, isComplete bool) {
	isOpen := false
	for line := range strings.Lines(text) {
		code := strings.TrimSpace(line)
		isOutside := code != "" && len(textedit.GetIndent(line)) <= len(indent)
		switch {
		case isOpen && isOutside && (len(textedit.GetIndent(line)) < len(indent) || !strings.ContainsAny(code[:1], ")]}")):
			return length, true
		case !strings.HasSuffix(line, "\n"):
			return 0, false
		}
		if length += len(line); isOutside && !strings.HasPrefix(code, "#") && !strings.HasPrefix(code, "//") {
			if isOpen = strings.ContainsAny(code[len(code)-1:], ":{(["); !isOpen {
				return length, true
			}
		}
	}
	return 0, false
}
