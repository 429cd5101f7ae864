package repomap

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const (
	// maxFilesPerSymbol is the number of files that are parsed for a name that many declare.
	maxFilesPerSymbol = 6
	// maxPlainWords bounds the ordinary words that are looked up.
	maxPlainWords = 6
)

// namedSymbols are the definitions that a task names.
type namedSymbols struct {
	primary   []target // attached whole or truncated
	secondary []target // attached if they are small
	isCertain bool     // a word that is not ordinary prose names a definition
}

// findNamedSymbols looks up the words of text. Ordinary words such as "last" may name a definition by
// chance, so only the likeliest is primary, and only if nothing else identifies the code.
func (s *selector) findNamedSymbols(ctx context.Context, text string, hasLog bool) (symbols namedSymbols) {
	mentions := findSymbolMentions(text)
	if strings.ContainsFunc(text, isUnspacedScript) {
		for _, name := range s.index.listNames() {
			if strings.ContainsFunc(name, isUnspacedScript) && strings.Contains(text, name) {
				mentions = append(mentions, symbolMention{symbol: name, isCode: true})
			}
		}
	}
	var codeNames, missing []string
	for _, mention := range mentions {
		if mention.isCode && filetype.DetectLanguage(mention.symbol) == "" {
			codeNames = append(codeNames, mention.getName())
		}
	}
	s.index.requireNames(ctx, codeNames)
	firstParagraph, _, _ := strings.Cut(text, "\n\n")
	var plainWords []symbolMention
	for _, mention := range mentions {
		isInFirstParagraph := strings.Contains(firstParagraph, mention.getName())
		if !mention.isCode && !mention.isCapitalised {
			if isInFirstParagraph && len(s.listCandidatePaths(mention)) > 0 {
				plainWords = append(plainWords, mention)
			}
			continue
		}
		switch targets := s.findTargets(mention); {
		case len(targets) > 0 && (isInFirstParagraph || len(symbols.primary) < maxPlainWords && mention.isCode):
			symbols.primary, symbols.isCertain = append(symbols.primary, s.limitAmbiguousTargets(mention, targets)...), true
		case len(targets) > 0:
			symbols.secondary = append(symbols.secondary, targets[0])
		case isInFirstParagraph && mention.isCode && !strings.Contains(mention.symbol, ".") && !s.isMentionedInCode(mention.symbol):
			missing = append(missing, mention.symbol)
		}
	}
	if len(missing) > 0 {
		s.problems = append(s.problems, "no definition of "+joinFirst(missing, 3))
	}
	s.sortPlainWords(plainWords)
	for _, mention := range plainWords[:min(len(plainWords), maxPlainWords)] {
		if isStopWord(mention.symbol) && (symbols.isCertain || hasLog) {
			continue
		}
		if targets := s.findTargets(mention); len(targets) > 0 && len(symbols.primary) == 0 && !hasLog {
			symbols.primary = s.limitAmbiguousTargets(mention, targets)
		} else {
			symbols.secondary = append(symbols.secondary, targets[:min(len(targets), 2)]...)
		}
	}
	// A type that only qualifies a named member, as in "parse of Reader", is shown as that member's header.
	members := slices.Concat(symbols.primary, symbols.secondary)
	symbols.primary = slices.DeleteFunc(symbols.primary, func(t target) bool {
		return t.Kind == syntax.KindType && slices.ContainsFunc(members, func(member target) bool { return member.GetScope() == t.Definition && member.Name != t.Name })
	})
	return symbols
}

// sortPlainWords puts first the words that a named file declares, then the rarer in prose: no stop word, and longer.
func (s *selector) sortPlainWords(words []symbolMention) {
	getScore := func(word symbolMention) (score int) {
		if slices.ContainsFunc(s.index.pathsByName[word.symbol], s.isNamedFile) {
			score += 100
		}
		if !isStopWord(word.symbol) {
			score += 50
		}
		return score + len(word.symbol)
	}
	slices.SortStableFunc(words, func(a, b symbolMention) int { return getScore(b) - getScore(a) })
}

func (s *selector) isNamedFile(filePath string) bool {
	return slices.Contains(s.selection.NamedFiles, filePath)
}

// isMentionedInCode reports whether a ranked file contains identifier, which is then a local or an imported name.
func (s *selector) isMentionedInCode(identifier string) bool {
	position := slices.IndexFunc(s.ranker.terms, func(t term) bool { return t.text == strings.ToLower(identifier) })
	return position < 0 || slices.ContainsFunc(s.rankedFiles, func(f *rankedFile) bool { return f.termCounts[position] > 0 })
}

// listCandidatePaths returns the files that may define mention, the likeliest first.
func (s *selector) listCandidatePaths(mention symbolMention) []string {
	parts := strings.Split(mention.symbol, ".")
	paths := slices.Clone(s.index.pathsByName[mention.getName()])
	var ownerPaths []string
	if len(parts) > 1 {
		ownerPaths = s.index.pathsByName[parts[len(parts)-2]]
	}
	if mention.isCode || mention.isCapitalised { // the index has no fields
		paths = removeDuplicates(slices.Concat(paths, ownerPaths, s.selection.NamedFiles))
	}
	if len(paths) == 0 && mention.isCode {
		paths = slices.Clone(s.selection.TopFiles[:min(len(s.selection.TopFiles), 3)])
	}
	scores := map[string]float64{}
	for _, filePath := range paths {
		scores[filePath] = getFileTypeWeight(filePath)
		if s.isNamedFile(filePath) {
			scores[filePath] += 8
		}
		if slices.Contains(ownerPaths, filePath) || len(parts) > 1 && isInModule(filePath, parts[len(parts)-2]) {
			scores[filePath] += 2
		}
		if slices.Contains(s.index.pathsByName[mention.getName()], filePath) {
			scores[filePath] += 3
		}
		if isExample(filePath) {
			scores[filePath] -= 0.3
		}
		if rank := slices.Index(s.selection.TopFiles, filePath); rank >= 0 {
			scores[filePath] += 0.1 / float64(1+rank)
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), strings.Compare(a, b)) })
	return slices.DeleteFunc(paths, func(filePath string) bool {
		return !syntax.HasGrammar(filePath) || !mention.isCode && !mention.isCapitalised && getFileTypeWeight(filePath) < 1 && !s.isNamedFile(filePath)
	})
}

func isExample(filePath string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(filePath), "/"), func(directory string) bool {
		return strings.Contains(directory, "example") || strings.HasPrefix(directory, "bench")
	})
}

// isInModule reports whether filePath, or its directory, is named module.
func isInModule(filePath, module string) bool {
	return getFileStem(filePath) == module || path.Base(path.Dir(filePath)) == module
}

// findTargets returns the definitions that mention names. Leading parts that match no scope, such as a package or a variable, are dropped.
func (s *selector) findTargets(mention symbolMention) (targets []target) {
	paths := s.listCandidatePaths(mention)
	for symbol, hasQualifier := mention.symbol, true; hasQualifier && len(targets) == 0; _, symbol, hasQualifier = strings.Cut(symbol, ".") {
		if symbol != mention.symbol && filetype.DetectLanguage("."+symbol) != "" {
			break // the extension of a file that does not exist yet
		}
		for _, filePath := range paths[:min(len(paths), maxFilesPerSymbol)] {
			if len(targets) > 0 && (s.isNamedFile(targets[0].file.Path) && !s.isNamedFile(filePath) || getFileTypeWeight(filePath) < getFileTypeWeight(targets[0].file.Path)) &&
				!excerpt.IsField(targets[0].Definition) {
				break
			}
			if file := s.openFile(filePath); file != nil {
				for _, d := range file.FindDefinitions(symbol) {
					if d.Kind != syntax.KindCall && (mention.isCode || mention.isCapitalised || !excerpt.IsField(d)) {
						targets = append(targets, target{file, d})
					}
				}
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b target) int { return getDeclarationRank(a) - getDeclarationRank(b) })
	return targets
}

// getDeclarationRank orders the definitions of one name: implementations, then prototypes and impl blocks, then fields.
func getDeclarationRank(t target) int {
	switch {
	case excerpt.IsField(t.Definition):
		return 2
	case strings.HasPrefix(t.Variant, "impl") || t.Variant == "overload" || t.Kind == syntax.KindFunction && !t.HasBody() || path.Ext(t.file.Path) == ".pyi":
		return 1
	}
	return 0
}

// limitAmbiguousTargets returns the first target, and the others up to maxAmbiguousBytes. It lists the rest for the model and the user.
func (s *selector) limitAmbiguousTargets(mention symbolMention, targets []target) (kept []target) {
	var omitted []string
	byteCount := 0
	for _, t := range targets {
		switch isImplementation := getDeclarationRank(t) == getDeclarationRank(targets[0]); {
		case len(kept) == 0 || isImplementation && byteCount+t.getSize() <= maxAmbiguousBytes:
			kept, byteCount = append(kept, t), byteCount+t.getSize()
		case isImplementation && s.isAllowed(t.file):
			omitted = append(omitted, formatSignature(t))
		}
	}
	if len(omitted) > 0 {
		s.truncations = append(s.truncations, fmt.Sprintf("%s (%d of %d definitions)", mention.symbol, len(kept), len(kept)+len(omitted)))
		s.addNote("Also defined:\n" + strings.Join(omitted[:min(len(omitted), 8)], "\n"))
	}
	return kept
}
