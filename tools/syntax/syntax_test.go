package syntax

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"miniclaude/tools/filetype"
)

var corpusDirectory = flag.String("corpus", "../..", "a directory of valid code for TestValidCodeHasNoErrors")

// listSavedForms returns the ways in which editors save the same text.
func listSavedForms(source string) []string {
	return []string{source, byteOrderMark + source, strings.ReplaceAll(source, "\n", "\r\n")}
}

var symbolCases = []struct{ path, source, expected string }{
	{"a.go", "package a\n\ntype T struct {\n\tX int\n}\n\nfunc (t *T) Größe(\n\ta int,\n) int {\nloop:\n\treturn 1\n}\n\nconst (\n\tN = 1\n)\n", "T:3-5 T.Größe:7-12 N:15-15"},
	{"a.py", "LIMIT = 3\nclass A:\n    @cache\n    def f(\n        self,\n    ):\n        def inner(): pass\n\n    async def g(self): '''\ndef h():\n'''\nif X:\n    def k(): pass\n",
		"LIMIT:1-1 A:2-11 A.f:3-7 A.f.inner:7-7 A.g:9-11 k:13-13"},
	{"a.ts", "const fs = require('fs')\nexport class A {\n  async run(x: number): Promise<void> {\n    if(x) {\n    }\n  }\n}\nexport const f = () => 1\n", "A:2-7 A.run:3-6 f:8-8"},
	{"a.js", "(function () {\n  function f() {}\n})()\napp.use = function () {}\ndescribe('s', () => {\n  it('t', () => {})\n})\n", "f:2-2 app.use:4-4 s:5-7 s.t:6-6"},
	{"a.rs", "pub struct A;\nimpl<T> X for A<T> {\n    #[inline]\n    async fn f<T>()\n    where\n        T: X,\n    {\n    }\n}\n", "A:1-1 A:2-9 A.f:3-8"},
	{"A.java", "public class A {\n  public static List<X> f(int a) {\n    return g(a,\n      b);\n  }\n}\n", "A:1-6 A.f:2-5"},
	{"a.c", "static int *f(void)\n{\n#if X\n\treturn 0;\n#endif\n}\n#define N 1\n", "f:1-6 N:7-7"},
	{"a.txt", "def f():\n", ""},
}

func TestListSymbols(t *testing.T) {
	for _, c := range symbolCases {
		for _, source := range listSavedForms(c.source) {
			var actual []string
			for _, symbol := range ListSymbols(c.path, source) {
				first, last := symbol.GetLineRange()
				actual = append(actual, fmt.Sprintf("%s:%d-%d", symbol.GetQualifiedName(), first, last))
			}
			if strings.Join(actual, " ") != c.expected {
				t.Errorf("%s %q: actual %q, expected %q", c.path, source, actual, c.expected)
			}
		}
	}
}

func TestFindSymbolAcceptsEachNotation(t *testing.T) {
	file := Parse("a.go", "package a\nfunc (m *Mux) Match() { find(m.root, \"no(\") }\nfunc (t Tree) Match() {}\n")
	defer file.Close()
	for symbol, expectedCount := range map[string]int{"Match": 2, "Mux.Match": 1, "(*Mux).Match": 1, "Mux::Match": 1, "Mux#Match": 1, "ux.Match": 0, "atch": 0} {
		if matches := file.FindSymbol(symbol); len(matches) != expectedCount {
			t.Errorf("%s has %d matches, expected %d", symbol, len(matches), expectedCount)
		}
	}
	names, calls := file.ListReferences(file.FindEnclosing(2)[0].Body)
	if !slices.Equal(names, []string{"find", "m", "root"}) || !slices.Equal(calls, []string{"find"}) {
		t.Errorf("unexpected references %q and calls %q", names, calls)
	}
}

var errorCases = []struct {
	path, source string
	line         int // 0: no error
}{
	{"a.go", "package a\nfunc f() {}\n", 0},
	{"a.go", "package a\n//line x.y:90\nfunc f( {}\n", 3},
	{"a.json", "{\n\"a\": 1,\n}\n", 3},
	{"a.json", "{\"a\": 1}\n{\"a\": 2}\n", 0},
	{"a.json", "{\n// it's a note\n\"a\": 1}\n", 0},
	{"a.ipynb", "{\"source\": \"a\nb\"}\n", 1},
	{"tsconfig.json", "{\"a\": 1,}\n", 0},
	{"tsconfig.json", "{\"a\": [1,}\n", 1},
	{"a.toml", "a = 1\nb = \n", 2},
	{"a.py", "x = f(1,\ny = 2\n", 1},
	{"a.py", "x = 1\ny = 'a\n", 2},
	{"a.py", "def f():\n    a = 1\n      b = 2\n", 3},
	{"a.py", "def f():\n        a = 1\n    b = 2\n", 3},
	{"a.py", "def f():\nreturn 1\n", 1},
	{"a.py", "if a: b; c\nelse:\n\t# note\n\td = 1 + \\\n  2\n", 0},
	{"a.py", "'''(\n''' # it's )\nx = r'\\'' 'a\\\nb'\n", 0},
	{"a.py", "f\"{a[\"(\"]:'^{w}} {{ {b:#x}\" + rf'\\{{'\n", 0},
	{"a.js", "function f() {\n  g(1];\n}\n", 2},
	{"a.js", "f()\n}\n", 2},
	{"a.js", "const cell = size.default / (cols / 2);\n", 0},
	{"a.js", "x = `a\n${f(`)`)}` / 2; y = /[/(]'/.test(s); i++ / 2 /* ( */\n", 0},
	{"a.jsx", "const a = <p>it's :)</p>\n", 0},
	{"a.ts", "interface A<in out T> {}\n", 0},
	{"a.ts", "export type * from './a'\ninterface F {\n  <T>(a: T): T\n  // second\n  <T>(): T[]\n}\n", 0},
	{"a.tsx", "const A = () =>\n  <p>\n    a\n    <b />\n  </p>\n", 0},
	{"a.rs", "fn f() {\n    let a = 1\n    let b = 2;\n}\n", 2},
	{"A.java", "class A {\n  int f() { return 1 }\n}\n", 2},
	{"a.c", "int CDECL main(void) {\n  FOR_EACH(a, b) { g(); }\n}\n", 0},
	{"a.c", "int f(void) {\n  return 1\n}\n", 2},
	{"a.c", "int f(void) {\n  g(1;\n}\n", 2},
	{"a.txt", "(", 0},
}

func TestFindError(t *testing.T) {
	for _, c := range errorCases {
		for _, source := range listSavedForms(c.source) {
			if err := FindError(c.path, source); (err == nil) != (c.line == 0) || err != nil && err.Line != c.line {
				t.Errorf("%s %.80q: actual %v, expected line %d", c.path, source, err, c.line)
			}
		}
	}
}

func TestFindNewErrorIgnoresExistingErrors(t *testing.T) {
	const before = "class A {\n  int f() { return 1 }\n}\n"
	if err := FindNewError("A.java", before, "// A.\n"+before); err != nil {
		t.Errorf("an existing error was reported: %v", err)
	}
	if err := FindNewError("A.java", before, before+"class B { int g() { return 2 } }\n"); err == nil || err.Line != 4 {
		t.Errorf("actual %v, expected the error at line 4", err)
	}
}

func TestValidCodeHasNoErrors(t *testing.T) {
	fileCount := 0
	err := filepath.WalkDir(*corpusDirectory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filetype.DetectLanguage(path) == "" {
			return err
		}
		source, err := os.ReadFile(path)
		if syntaxError := FindError(path, string(source)); syntaxError != nil {
			t.Errorf("%s: %v: %s", path, syntaxError, syntaxError.Source)
		}
		fileCount++
		return err
	})
	if err != nil || fileCount == 0 {
		t.Fatalf("checked %d files: %v", fileCount, err)
	}
	t.Logf("checked %d files", fileCount)
}

func FuzzParse(f *testing.F) {
	for _, c := range errorCases {
		f.Add(c.source)
	}
	for _, c := range symbolCases {
		f.Add(c.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		lineCount := strings.Count(source, "\n") + 1
		for _, path := range []string{"a.py", "a.js", "a.ts", "a.json", "a.toml", "a.go", "a.c", "a.rs", "A.java"} {
			if err := FindError(path, source); err != nil && (err.Line < 1 || err.Line > lineCount) {
				t.Errorf("%s: an error at line %d of %d", path, err.Line, lineCount)
			}
			for _, symbol := range ListSymbols(path, source) {
				if first, last := symbol.GetLineRange(); first > last || last > lineCount || len(symbol.GetSignature()) > len(source) {
					t.Errorf("%s: %s spans lines %d-%d of %d", path, symbol.Name, first, last, lineCount)
				}
			}
		}
	})
}
