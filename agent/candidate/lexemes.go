package candidate

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"miniclaude/lazyregexp"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// lexemePattern splits code of any supported language, also a fragment that no parser accepts.
var lexemePattern = lazyregexp.Compile(`[\p{L}\p{N}_$]+|===|!==|<<=|>>=|>>>|\*\*|//=?|&&|\|\||\?\?|\+\+|--|<<|>>|->|=>|:=|::|[-+*/%&|^<>=!]=|\S|\n`)

// modelPiecePattern approximates how the tokenizers of current models split text before they merge bytes.
// A prefix that ends between two such pieces ends between two tokens, as the model saw them in training.
var modelPiecePattern = lazyregexp.Compile(`[^\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+\n*|\s`)

// lexeme is a word, a number, an operator, a punctuation mark or a newline, with its offsets.
type lexeme struct {
	text       string
	start, end int
}

func splitLexemes(code string) (lexemes []lexeme) {
	for _, match := range lexemePattern().FindAllStringIndex(code, -1) {
		lexemes = append(lexemes, lexeme{code[match[0]:match[1]], match[0], match[1]})
	}
	return lexemes
}

func listLexemeTexts(code string) []string { return lexemePattern().FindAllString(code, -1) }

type lexemeClass int

const (
	classOperand lexemeClass = iota // a name, a keyword or a number
	classOperator
	classPunctuation
)

func classifyLexeme(text string) lexemeClass {
	switch first, _ := utf8.DecodeRuneInString(text); {
	case strings.ContainsRune("+-*/%&|^<>=!~?", first) || slices.Contains([]string{":=", "and", "or", "not", "in", "is"}, text):
		return classOperator
	case unicode.IsLetter(first) || unicode.IsDigit(first) || first == '_' || first == '$':
		return classOperand
	}
	return classPunctuation
}

// textEdit replaces the bytes from start to end.
type textEdit struct {
	start, end  int
	replacement string
}

func (e textEdit) applyTo(text string) string { return text[:e.start] + e.replacement + text[e.end:] }

// diffUnits returns the edits that turn the concatenation of before into that of after, one for each run of changed units.
func diffUnits(before, after []string) (edits []textEdit) {
	const firstUnitRune = 0x10000 // past the surrogates, which a string cannot hold
	runeByUnit := map[string]rune{}
	encodeUnits := func(units []string) (runes []rune) {
		for _, unit := range units {
			if _, isKnown := runeByUnit[unit]; !isKnown {
				runeByUnit[unit] = firstUnitRune + rune(len(runeByUnit))
			}
			runes = append(runes, runeByUnit[unit])
		}
		return runes
	}
	offset, isInEdit := 0, false
	for _, chunk := range diffmatchpatch.New().DiffMainRunes(encodeUnits(before), encodeUnits(after), false) {
		count := utf8.RuneCountInString(chunk.Text)
		if chunk.Type != diffmatchpatch.DiffEqual && !isInEdit {
			edits = append(edits, textEdit{start: offset, end: offset})
		}
		if chunk.Type != diffmatchpatch.DiffInsert {
			offset, before = offset+len(strings.Join(before[:count], "")), before[count:]
		}
		if isInEdit = chunk.Type != diffmatchpatch.DiffEqual; isInEdit {
			edits[len(edits)-1].end = offset
		}
		if chunk.Type == diffmatchpatch.DiffInsert {
			edits[len(edits)-1].replacement += strings.Join(after[:count], "")
		}
		if chunk.Type != diffmatchpatch.DiffDelete {
			after = after[count:]
		}
	}
	return edits
}

func diffLines(before, after string) []textEdit {
	return diffUnits(slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after)))
}

// diffLexemes returns the changed runs of lexemes. A lexeme includes the spaces before it.
func diffLexemes(before, after string) []textEdit {
	splitUnits := func(code string) (units []string) {
		offset := 0
		for _, lexeme := range splitLexemes(code) {
			units, offset = append(units, code[offset:lexeme.end]), lexeme.end
		}
		return append(units, code[offset:])
	}
	return diffUnits(splitUnits(before), splitUnits(after))
}

// countChangedLexemes is the size of a change.
func countChangedLexemes(before, after string) (count int) {
	for _, edit := range diffLexemes(before, after) {
		count += max(len(listLexemeTexts(before[edit.start:edit.end])), len(listLexemeTexts(edit.replacement)))
	}
	return count
}
