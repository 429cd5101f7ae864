package verify

import (
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/tools/syntax"
)

// planCargoTest passes test names to the test binaries, which run the tests whose path contains one.
func (p *runPlan) planCargoTest() {
	var names []string
	for _, test := range p.Tests {
		if test.IsSuiteError || strings.Contains(test.Name, " ") { // a documentation test has no stable name
			return
		}
		names = append(names, test.Name)
	}
	for _, filePath := range p.Files {
		text, _ := repomap.NewReader(p.root).ReadText(filePath) // an unreadable file has no tests
		for _, definition := range syntax.ListSymbols(filePath, text) {
			if len(p.Tests) == 0 && definition.Kind == syntax.KindFunction && strings.Contains(text[definition.Start:definition.HeaderStart], "test") {
				names = append(names, definition.Name)
			}
		}
	}
	if len(names) == 0 || len(names) > maxSelectedNames {
		return
	}
	if !slices.ContainsFunc(p.arguments, isArgumentSeparator) {
		p.addArguments("--")
	}
	for _, name := range sortUnique(names) {
		p.arguments = append(p.arguments, quoteWord(name))
	}
}
