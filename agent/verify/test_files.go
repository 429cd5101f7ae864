package verify

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"miniclaude/gitops/session"
	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
)

var (
	testConfigPattern = lazyregexp.Compile(`^(?:conftest\.py|pytest\.ini|tox\.ini|\.mocharc\..*|(?:jest|vitest)\.(?:config|setup|workspace)\..*|.*\.snap)$`)
	rustTestsPattern  = lazyregexp.Compile(`(?m)^#\[cfg\(test\)\]\s*mod \w+ \{`)

	// manifestNames are the files that select tests among other settings.
	manifestNames = []string{"package.json", "pyproject.toml", "setup.cfg", "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "Makefile"}
)

// IsTestFile reports whether name is test code, test data, test configuration or a script that command runs.
func IsTestFile(name, command string) bool {
	isScript := strings.HasSuffix(name, ".sh") || path.Ext(name) == ""
	words := strings.Fields(command)
	return filetype.IsTest(name) || filetype.IsInTestDirectory(name) || filetype.IsFixture(name) || testConfigPattern().MatchString(path.Base(name)) ||
		isScript && slices.Contains(words, "./"+name) || strings.HasSuffix(name, ".sh") && slices.Contains(words, name)
}

// IsTestCode reports whether the code at offset of source, the text of the file name, belongs to the tests or their configuration.
func IsTestCode(name, source string, offset int) bool {
	code, _ := splitRustTests([]byte(source))
	return IsTestFile(name, "") || strings.HasSuffix(name, ".rs") && offset >= len(code)
}

// HasTestChanges reports whether any of changes adds or modifies a test.
func (v *Verifier) HasTestChanges(changes []session.TurnChange) bool {
	return len(selectTestChanges(changes, v.Check.Command)) > 0
}

// SelectFailures returns the failures that text names or, if it names none, all of them.
func (r *Report) SelectFailures(text string) []TestResult {
	if named := slices.DeleteFunc(r.ListFailures(), func(test TestResult) bool { return !isTestNamedIn(text, test) }); len(named) > 0 {
		return named
	}
	return r.ListFailures()
}

// selectTestChanges returns the part of changes that modifies tests. For a Rust source file,
// Original is the current code followed by the original test module.
func selectTestChanges(changes []session.TurnChange, command string) (testChanges []session.TurnChange) {
	for _, change := range changes {
		if IsTestFile(string(change.Path), command) {
			testChanges = append(testChanges, change)
		} else if strings.HasSuffix(string(change.Path), ".rs") && change.Current.Exists {
			_, originalTests := splitRustTests(change.Original.Content)
			if code, tests := splitRustTests(change.Current.Content); len(originalTests) > 0 && !bytes.Equal(tests, originalTests) {
				change.Original.Content = slices.Concat(code, originalTests)
				testChanges = append(testChanges, change)
			}
		}
	}
	return testChanges
}

func splitRustTests(content []byte) (code, tests []byte) {
	if match := rustTestsPattern().FindIndex(content); match != nil {
		return content[:match[0]], content[match[0]:]
	}
	return content, nil
}

// canHideTests reports whether changes could make the check pass by removing or skipping tests.
func canHideTests(changes []session.TurnChange, command string) bool {
	isRisky := func(change session.TurnChange) bool {
		return change.Original.Exists || testConfigPattern().MatchString(path.Base(string(change.Path)))
	}
	return slices.ContainsFunc(selectTestChanges(changes, command), isRisky) || slices.ContainsFunc(changes, func(change session.TurnChange) bool {
		const rustTest = "#[test]"
		return change.Original.Exists && slices.Contains(manifestNames, path.Base(string(change.Path))) ||
			bytes.Count(change.Current.Content, []byte(rustTest)) < bytes.Count(change.Original.Content, []byte(rustTest))
	})
}
