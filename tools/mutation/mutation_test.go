package mutation

import (
	"slices"
	"strings"
	"testing"

	"miniclaude/tools/syntax"
)

// Each source has `x < 7` in a comment and in a string, and nowhere else the digit 7.
var languageCases = []struct {
	path, source  string
	expectedLines []string // each is a line of some mutant
}{
	{"a.go", "package a\n// x < 7\nfunc f(a int) (int, error) {\nif a < 1 && !g() {\nlog(\"x < 7\" + s)\n}\na++\nreturn a+-a, err\n}\n",
		[]string{"if a <= 1 && !g() {", "if a < 0 && !g() {", "if a < 1 || !g() {", "if a < 1 && g() {", "if !(a < 1 && !g()) {", "a--", "return a- -a, err", "return (a+-a) + 1, err", "return a+-a, func(error) (_ error) { return }(err)"}},
	{"a.py", "def f(a: Literal[7]):\n    'x < 7'\n    if a is not None and not a in b:  # x < 7\n        log(f'{x < 7}', True)\n    return [a,\n        a // 2]\n",
		[]string{"if a is None and not a in b:  # x < 7", "if a is not None and a in b:  # x < 7", "pass", "log(f'{x < 7}', False)", "return None", "a * 2]"}},
	{"a.js", "function f(a) { // x < 7\nif (a === 1) log(`${x < 7}`);\nreturn 'k' in a ? a : 2\n}\n",
		[]string{"if (a !== 1) log(`${x < 7}`);", "if (a === 1) {}", "return undefined", "return !('k' in a) ? a : 2"}},
	{"a.ts", "function f(a: 7 | Array<number>): number { // x < 7\nlog('x < 7');\na += 1;\nreturn a;\n}\n", []string{"a -= 1;", "return undefined;"}},
	{"a.rs", "fn f(a: Vec<u8>) -> bool { // x < 7\nif let Some(b) = c { log(\"x < 7\"); }\nif true { n += 1; }\na.len() > 2\n}\n",
		[]string{"if false { n += 1; }", "if true {  }", "a.len() >= 2", "!(a.len() > 2)"}},
	{"A.java", "class A { List<String> f(int a) { // x < 7\nif (a >= 2) log(\"x < 7\");\nreturn b;\n} }\n", []string{"if (a > 2) log(\"x < 7\");", "return null;"}},
	{"a.c", "int f(int *a) { /* x < 7 */\nlog(\"x < 7\");\nreturn 2**a;\n}\n", []string{"return 2/ *a;", "return 3**a;", "return (2**a) + 1;"}},
}

func TestListMutants(t *testing.T) {
	for _, testCase := range languageCases {
		for _, source := range []string{testCase.source, "\uFEFF" + strings.ReplaceAll(testCase.source, "\n", "\r\n")} {
			var mutatedLines []string
			for _, mutant := range ListMutants(testCase.path, source, 1, 0) {
				mutated := mutant.Apply(source)
				if err := syntax.FindError(testCase.path, mutated); err != nil {
					t.Errorf("%s, %v: %v", testCase.path, mutant, err)
				}
				isInLiteral := strings.Contains(source[max(mutant.Start-4, 0):min(mutant.Start+5, len(source))], "x < 7") && len(mutant.Original) == 1
				if isInLiteral || mutant.Original == "7" || strings.Count(mutated, "\n") != strings.Count(source, "\n") {
					t.Errorf("%s, %v: changes a comment, a string, a type or the line count", testCase.path, mutant)
				}
				mutatedLines = append(mutatedLines, strings.TrimSpace(strings.Split(mutated, "\n")[mutant.Line-1]))
			}
			for _, expected := range testCase.expectedLines {
				if !slices.Contains(mutatedLines, expected) {
					t.Errorf("%s: no mutant has the line %q; got %q", testCase.path, expected, mutatedLines)
				}
			}
		}
	}
}

func TestListMutantsInLineRange(t *testing.T) {
	for _, testCase := range languageCases {
		expected := slices.DeleteFunc(ListMutants(testCase.path, testCase.source, 1, 0), func(mutant Mutant) bool { return mutant.Line < 3 || mutant.Line > 4 })
		if actual := ListMutants(testCase.path, testCase.source, 3, 4); len(actual) == 0 || !slices.Equal(actual, expected) {
			t.Errorf("%s: got %v, expected %v", testCase.path, actual, expected)
		}
	}
	if mutants := ListMutants("a.rb", "x = 1 + 2\n", 1, 0); mutants != nil {
		t.Errorf("a language without a grammar has mutants: %v", mutants)
	}
}
