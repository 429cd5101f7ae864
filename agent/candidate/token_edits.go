package candidate

import (
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/textedit"
)

// The weights of the kinds of edit, relative to replacing an operator. They stand in for the
// probability of the rest of the line after the edit, which the model is not asked for.
const (
	numberWeight      = 0.7
	insertionWeight   = 0.5
	deletionWeight    = 0.4
	fittingNameWeight = 0.4 // the file has the name before the same lexeme
	knownNameWeight   = 0.1
	unknownNameWeight = 0.02
	crossClassWeight  = 0.01
)

const (
	maxDeletedLexemes = 6
	maxNameMatches    = 3
	// surpriseFloor limits the score of an alternative where the model merely does not know the original token.
	surpriseFloor = 0.15
	// minOperatorProbability limits the gain from knowing that an operator comes next.
	minOperatorProbability = 0.005
)

// vocabulary has the words of a file.
type vocabulary struct {
	names   []string           // distinct, in order of first use
	hasPair map[[2]string]bool // a word and the lexeme after it, or ""
}

func newVocabulary(code string) vocabulary {
	v, lexemes := vocabulary{hasPair: map[[2]string]bool{}}, append(listLexemeTexts(code), "\n")
	for i, word := range lexemes {
		if classifyLexeme(word) != classOperand {
			continue
		}
		if !v.hasName(word) {
			v.names = append(v.names, word)
		}
		v.hasPair[[2]string{word, ""}], v.hasPair[[2]string{word, lexemes[i+1]}] = true, true
	}
	return v
}

func (v vocabulary) hasName(word string) bool { return v.hasPair[[2]string{word, ""}] }

// scoredLine is a new version of one line.
type scoredLine struct {
	text  string
	score float64
}

// divergence is a token that the model prefers to what a line has.
type divergence struct {
	offset int // in the line
	llm.TokenProbability
}

// listTokenEdits returns the versions of line that take one of tokens, the model's alternatives at
// offset, and then rejoin the line. isPreferred reports that best is likelier than the line's own text.
func (v vocabulary) listTokenEdits(line string, offset int, tokens []llm.TokenProbability) (edits []scoredLine, best divergence, isPreferred bool) {
	original, originalProbability, operatorProbability := splitLexemes(line), 0.0, 0.0
	var operatorEdits []scoredLine
	for _, token := range tokens {
		proposal := line[:offset] + token.Text
		proposed := splitLexemes(proposal)
		index := 0
		for index < min(len(proposed), len(original)) && proposed[index].text == original[index].text {
			index++
		}
		isUnfinishedWord := index == len(proposed)-1 && strings.HasPrefix(line, proposal) && classifyLexeme(proposed[index].text) == classOperand
		if index == len(proposed) || index == len(original) || isUnfinishedWord {
			originalProbability += token.Probability
			if !isUnfinishedWord || index == len(original) || !v.hasName(proposed[index].text) {
				continue
			}
		} else if token.Probability > best.Probability {
			best = divergence{offset, token}
		}
		replaced, text := original[index], proposed[index].text
		if classifyLexeme(replaced.text) == classOperator && classifyLexeme(text) == classOperator {
			operatorProbability += token.Probability
			operatorEdits = append(operatorEdits, scoredLine{textEdit{replaced.start, replaced.end, text}.applyTo(line), token.Probability})
		}
		for _, edit := range v.rejoinLine(line, original[index:], proposal[:proposed[index].start], text) {
			edits = append(edits, scoredLine{edit.text, edit.score * token.Probability})
		}
	}
	for i := range edits {
		edits[i].score /= originalProbability + surpriseFloor
	}
	// The line shows that an operator belongs here, even where the model expected the expression to end.
	for _, edit := range operatorEdits {
		edits = append(edits, scoredLine{edit.text, edit.score / (originalProbability + surpriseFloor*max(operatorProbability+originalProbability, minOperatorProbability))})
	}
	return edits, best, best.Probability > originalProbability
}

// rejoinLine returns the lines that have proposed where line has rest: it is a later lexeme and deletes
// those between, it is inserted, or it replaces the first of rest. head is the proposal's text before it.
func (v vocabulary) rejoinLine(line string, rest []lexeme, head, proposed string) (edits []scoredLine) {
	replaced, class := rest[0], classifyLexeme(proposed)
	for _, later := range rest[1:min(len(rest), maxDeletedLexemes+1)] {
		if later.text == proposed || class == classOperand && len(proposed) > 1 && strings.HasPrefix(later.text, proposed) {
			edits = append(edits, scoredLine{head + line[later.start:], deletionWeight})
		}
	}
	if proposed == "\n" || replaced.text == "\n" {
		return edits
	}
	if class == classOperator {
		inserted := proposed
		if proposed[0] >= 'a' && proposed[0] <= 'z' {
			inserted += " "
		}
		edits = append(edits, scoredLine{head + inserted + line[replaced.start:], insertionWeight})
	}
	addReplacement := func(text string, weight float64) {
		edits = append(edits, scoredLine{textEdit{replaced.start, replaced.end, text}.applyTo(line), weight})
	}
	switch {
	case class != classifyLexeme(replaced.text) || class == classPunctuation:
		edits = append(edits, scoredLine{head + proposed + line[replaced.end:], crossClassWeight})
	case class == classOperator: // the caller scores it
	case isNumber(proposed) && isNumber(replaced.text):
		addReplacement(proposed, numberWeight)
	case v.hasName(proposed):
		addReplacement(proposed, v.weighName(proposed, rest))
	default: // a token may be only the start of a name
		addReplacement(proposed, unknownNameWeight)
		matches := slices.DeleteFunc(slices.Clone(v.names), func(name string) bool { return !strings.HasPrefix(name, proposed) || name == replaced.text })
		for rank, name := range matches[:min(len(matches), maxNameMatches)] {
			addReplacement(name, v.weighName(name, rest)/float64(rank+1))
		}
	}
	return edits
}

// weighName returns the weight of name in place of the first of rest.
func (v vocabulary) weighName(name string, rest []lexeme) float64 {
	if len(rest) == 1 || v.hasPair[[2]string{name, rest[1].text}] {
		return fittingNameWeight
	}
	return knownNameWeight
}

func isNumber(lexeme string) bool { return lexeme[0] >= '0' && lexeme[0] <= '9' }

// listProbeOffsets returns the offsets in line, before codeEnd, at which a model starts a token.
func listProbeOffsets(line string, codeEnd int) (offsets []int) {
	start := max(len(textedit.GetIndent(line))-1, 0) // the first token has the last character of the indentation
	for _, piece := range modelPiecePattern().FindAllStringIndex(line[start:], -1) {
		offset := start + piece[0]
		if offset < codeEnd || line[offset:] == "\n" {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}
