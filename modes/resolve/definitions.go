package resolve

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// sideSource is the file with one side of every conflict, parsed on first use.
type sideSource struct {
	file   *File
	text   string
	spans  map[*Conflict]syntax.Span
	parsed *syntax.File
}

func (f *File) newSideSource(getLines func(*Conflict) []string) *sideSource {
	text, spans := f.buildSource(getLines)
	return &sideSource{file: f, text: text, spans: spans}
}

// parseSource parses a version of f. The caller must close the result.
func (f *File) parseSource(text string) *syntax.File {
	if f.firstParsed != nil {
		return f.firstParsed.Reparse(text)
	}
	return syntax.Parse(f.Path, text)
}

func (s *sideSource) getParsed() *syntax.File {
	if s.parsed == nil {
		s.parsed = s.file.parseSource(s.text)
		s.file.firstParsed = cmp.Or(s.file.firstParsed, s.parsed)
	}
	return s.parsed
}

func (s *sideSource) closeParsed() {
	if s.parsed != nil {
		s.parsed.Close()
		s.file.firstParsed = nil
	}
}

// listMembers returns the sibling definitions or imports that make up window, a range of whole
// lines. It returns nil if window contains anything else but comments and separators.
func (s *sideSource) listMembers(window syntax.Span) (members []*syntax.Definition) {
	if !syntax.HasGrammar(s.file.Path) {
		return nil
	}
	file := s.getParsed()
	parent := file.Root
	for {
		index := slices.IndexFunc(parent.Members, func(member *syntax.Definition) bool {
			return member.Start < window.Start && window.End < member.End
		})
		if index < 0 {
			break
		}
		parent = parent.Members[index]
	}
	isSeparator := func(gap syntax.Span) bool {
		return strings.Trim(file.GetText(gap), " \t\n,;") == "" || !slices.ContainsFunc(file.ListTokens(gap), func(token syntax.Token) bool {
			return token.Kind != syntax.TokenComment && strings.Trim(file.GetText(token.Span), ",;") != ""
		})
	}
	offset := window.Start
	for _, member := range parent.Members {
		full := member.GetFullSpan()
		if full.End <= window.Start || full.Start >= window.End {
			continue
		}
		if full.Start < window.Start || full.End > window.End || !member.IsNamed() && member.Kind != syntax.KindImport && member.Kind != syntax.KindGroup ||
			!isSeparator(syntax.Span{Start: offset, End: max(offset, full.Start)}) {
			return nil
		}
		members, offset = append(members, member), full.End
	}
	if members == nil || !isSeparator(syntax.Span{Start: offset, End: window.End}) {
		return nil
	}
	return members
}

// listInsertedMembers is listMembers for inserted lines. A diff can place an insertion later than its
// author did if it ends as the preceding lines do, so the earlier positions are tried too.
func (s *sideSource) listInsertedMembers(window syntax.Span) []*syntax.Definition {
	for {
		if members := s.listMembers(window); members != nil || window.Start == 0 || window.IsEmpty() {
			return members
		}
		lastLine := s.text[strings.LastIndexByte(s.text[:window.End-1], '\n'):window.End]
		if !strings.HasSuffix("\n"+s.text[max(window.Start-len(lastLine), 0):window.Start], lastLine) {
			return nil
		}
		window = syntax.Span{Start: window.Start - len(lastLine) + 1, End: window.End - len(lastLine) + 1}
	}
}

func areImports(members []*syntax.Definition) bool {
	return members != nil && !slices.ContainsFunc(members, func(member *syntax.Definition) bool { return member.Kind != syntax.KindImport })
}

func getIdentity(d *syntax.Definition) string { return d.GetQualifiedName() + " " + d.Variant }

// listDefinitions returns the named definitions of file, its imports of whole modules and the names that its other imports bind.
func listDefinitions(file *syntax.File) []*syntax.Definition {
	definitions := slices.Collect(file.Root.IterateDefinitions())
	for _, statement := range file.Root.ListImports() {
		if definitions = append(definitions, statement.Members...); statement.Members == nil {
			definitions = append(definitions, statement)
		}
	}
	return definitions
}

func countIdentities(file *syntax.File) map[string]int {
	counts := map[string]int{}
	for _, definition := range listDefinitions(file) {
		counts[getIdentity(definition)]++
	}
	return counts
}
