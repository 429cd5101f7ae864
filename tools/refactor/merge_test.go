package refactor

import (
	"errors"
	"strings"
	"testing"

	"miniclaude/tools/syntax"
)

const (
	petsSource = "class Cat:\n    def nap(self):\n        pass\n\n\nclass Dog:\n    def bark(self):\n        return 'meow'\n"
	doorSource = "class Door {\n    boolean locked;\n    Door() {\n        locked = false;\n    }\n    boolean isOpen() {\n        return locked;\n    }\n}\n"
	siteSource = "title: Shop\nlang: fr\ntheme: light\nport: 80\nhost: a\ndebug: no\nlog: b\n"
)

// mergeCase expects source with oldText replaced by newText, or an error that contains expectedError.
type mergeCase struct{ path, source, targets, code, oldText, newText, expectedError string }

var mergeCases = map[string]mergeCase{
	"a bare method replaces its namesake in any class": {path: "a.py", source: petsSource,
		code: "def bark(self):\n    return 'woof'", oldText: "meow", newText: "woof"},
	"a new method goes into the targeted class": {path: "a.py", source: petsSource, targets: "Cat",
		code: "def purr(self):\n  return 1", oldText: "        pass\n", newText: "        pass\n\n    def purr(self):\n        return 1\n"},
	"a new method without a targeted class is ambiguous": {path: "a.py", source: petsSource, code: "def purr(self):\n  return 1", expectedError: "line 6: class Dog"},
	"a method of another class than the targeted one is ambiguous": {path: "a.py", source: petsSource, targets: "Cat bark",
		code: "def bark(self):\n  return 1", expectedError: "ambiguous"},
	"a qualified target adds a namesake": {path: "a.py", source: petsSource, targets: "Cat.bark",
		code: "def bark(self):\n  return 1", oldText: "        pass\n", newText: "        pass\n\n    def bark(self):\n        return 1\n"},
	"a function does not replace a method": {path: "a.py", source: petsSource,
		code: "def bark(dog):\n    return 1", oldText: "'meow'\n", newText: "'meow'\n\n\ndef bark(dog):\n    return 1\n"},
	"methods of one name are ambiguous": {path: "a.py", source: strings.Replace(petsSource, "nap", "bark", 1), code: "def bark(self):\n  return 1", expectedError: "(in class Cat)"},
	"only the first line lost its indentation": {path: "a.py", source: petsSource,
		code: "def bark(self):\n        if self:\n            if 1:\n                return 2", oldText: "return 'meow'", newText: "if self:\n            if 1:\n                return 2"},
	"a decorator is added": {path: "a.py", source: "@route('/')\ndef show():\n    return 'a'\n",
		code: "@login_required\ndef show():\n    return 'A'", oldText: "def show():\n    return 'a'", newText: "@login_required\ndef show():\n    return 'A'"},
	"omitted decorators, comments and docstrings stay": {path: "a.py", source: "# Shows.\n@route('/')\ndef show():\n    \"\"\"Doc.\"\"\"\n    return 'a'\n",
		code: "# a.py\n# Fixed version\ndef show():\n    return 'b'", oldText: "'a'", newText: "'b'"},
	"an abbreviated class header keeps the base class": {path: "a.py", source: "class A(B):\n    x = 1\n    y = 2\n",
		code: "class A:\n    ...\n    y = 3", oldText: "2", newText: "3"},
	"a dictionary keeps its other entries": {path: "a.py", source: "LIMITS = {\n    'a': 1,\n    'b': 2,\n}\n",
		code: "LIMITS = {'c': 3}", oldText: "2,\n", newText: "2,\n    'c': 3,\n"},
	"a statement moves into a loop": {path: "a.py", source: "def f(xs):\n    for x in xs:\n        a(x)\n    b(x)\n",
		code: "def f(xs):\n  for x in xs:\n    a(x)\n    b(x)", oldText: "    b(x)", newText: "        b(x)"},
	"a placeholder in a function is rejected":   {path: "a.py", source: "def f():\n    a()\n    b()\n", code: "def f():\n    ...\n    c()", expectedError: "placeholder"},
	"a fragment of a function is rejected":      {path: "a.py", source: "def f(x):\n    return x\n", code: "    return -x", expectedError: "outside any definition"},
	"an assignment from a function is rejected": {path: "a.py", source: "def f(x):\n    total = x\n    return total\n", code: "    total = -x", expectedError: "outside any definition"},
	"a usage example is skipped":                {path: "a.py", source: "def f():\n    return 0\n", code: "def f():\n    return 1\n\nprint(f())", oldText: "0", newText: "1"},
	"a new function precedes the main block": {path: "a.py", source: "def f():\n    pass\n\n\nif __name__ == '__main__':\n    f()\n",
		code:    "import os\n\ndef g():\n    pass\n\nif __name__ == '__main__':\n    g()",
		oldText: "def f():\n    pass\n\n\nif __name__ == '__main__':\n    f()", newText: "import os\n\ndef f():\n    pass\n\n\ndef g():\n    pass\n\n\nif __name__ == '__main__':\n    g()"},
	"only missing names are imported": {path: "a.py", source: "from m import a, b\n\ndef f():\n    pass\n",
		code: "from m import b, c\nfrom a import f", oldText: "a, b\n", newText: "a, b\nfrom m import c\n"},
	"a statement between unchanged ones is replaced": {path: "a.py", source: "setup()\nrun(1)\nstop()\n", code: "setup()\nrun(2)\nstop()", oldText: "1", newText: "2"},
	"the later draft is used":                        {path: "a.py", source: "def f():\n    return 0\n", code: "def f():\n    return 1\ndef f():\n    return 2", oldText: "0", newText: "2"},
	"code with a syntax error is rejected":           {path: "a.py", source: "def f():\n    pass\n", code: "def f():\n    a = 1\n      b = 2", expectedError: "syntax error at line 3"},
	"unchanged code is rejected":                     {path: "a.py", source: petsSource, code: petsSource, expectedError: "nothing changed"},
	"an empty file is filled": {path: "test_a.py", code: "import os\n\ndef test_a():\n    pass\n\ndef test_b():\n    pass",
		newText: "import os\n\ndef test_a():\n    pass\n\ndef test_b():\n    pass\n"},

	"a bare Java method": {path: "Door.java", source: doorSource, code: "boolean isOpen() {\n    return !locked;\n}", oldText: "return locked", newText: "return !locked"},
	"a bare constructor": {path: "Door.java", source: doorSource, targets: "Door",
		code: "public Door() {\n    locked = true;\n}", oldText: "Door() {\n        locked = false", newText: "public Door() {\n        locked = true"},
	"a class keeps omitted members": {path: "Door.java", source: doorSource,
		code: "class Door\n{\n    // ...\n    boolean isOpen() {\n        return !locked;\n    }\n}", oldText: "return locked", newText: "return !locked"},
	"a bare field follows the others": {path: "Door.java", source: doorSource, code: "private int width = 1;", oldText: "boolean locked;\n", newText: "boolean locked;\n    private int width = 1;\n"},
	"an overload is matched by parameter types": {path: "Log.java", source: "class Log {\n  void put(int n) {}\n  void put(String s) {}\n}\n",
		code: "class Log {\n  void put(final String text) { emit(text); }\n}", oldText: "(String s) {}", newText: "(final String text) { emit(text); }"},
	"an enum gains a value": {path: "A.java", source: "enum A {\n  X,\n  Y;\n\n  int f() { return 1; }\n}\n", code: "enum A { Z }", oldText: "Y;", newText: "Y,\n  Z;"},

	"an impl block keeps omitted methods": {path: "a.rs", source: "struct S(u8);\nimpl S {\n    pub fn len(&self) -> u8 {\n        0\n    }\n    fn clear(&mut self) {}\n}\n",
		code: "impl S {\n    fn len(&self) -> u8 {\n        self.0\n    }\n}", oldText: "        0", newText: "        self.0"},
	"a Rust struct gains a field": {path: "a.rs", source: "#[derive(Debug)]\nstruct S {\n    a: u8, // first\n}\n", code: "struct S {\n    b: u8,\n}", oldText: "first\n", newText: "first\n    b: u8,\n"},
	"a Rust test goes into the test module": {path: "a.rs", source: "fn f() {}\n\nmod tests {\n    #[test]\n    fn a() {}\n}\n",
		code: "#[test]\nfn b() {\n    f();\n}", oldText: "fn a() {}\n", newText: "fn a() {}\n\n    #[test]\n    fn b() {\n        f();\n    }\n"},

	"a suite keeps its tests": {path: "a.test.js", source: "describe('cart', () => {\n  it('a', () => {});\n  it('b', () => {});\n});\n",
		code: "describe('cart', () => {\n  it('c', () => {});\n});", oldText: "it('b', () => {});\n", newText: "it('b', () => {});\n  it('c', () => {});\n"},
	"a backtick is no template": {path: "a.js", source: "function isTick(c) {\n  return c == '`';\n}\nfunction isStar(c) {}\n",
		code: "function isTick(c) {\n  return c === '`';\n}", oldText: "==", newText: "==="},
	"exports are merged": {path: "a.js", source: "function a() {}\n\nmodule.exports = { a, z };\n",
		code: "function b() {}\nmodule.exports = { b };", oldText: "module.exports = { a, z }", newText: "function b() {}\n\nmodule.exports = { a, z, b }"},
	"an omitted export stays":     {path: "a.ts", source: "export function f() {\n  return 0\n}\n", code: "function f() {\n  return 1\n}", oldText: "0", newText: "1"},
	"an import gains a name":      {path: "a.ts", source: "import { a } from './m'\n\nconst x = a\n", code: "import { a, b } from './m'", oldText: "{ a }", newText: "{ a, b }"},
	"an interface gains a member": {path: "a.ts", source: "interface A {\n  x: number;\n}\n", code: "interface A {\n  y: string;\n}", oldText: "number;\n", newText: "number;\n  y: string;\n"},

	"a group keeps its other entries":        {path: "a.go", source: "package a\n\nvar (\n\tA = 1\n\tB = 2\n)\n", code: "var (\n\tB = 3\n\tC = 4\n)", oldText: "B = 2\n", newText: "B = 3\n\tC = 4\n"},
	"a new group is added":                   {path: "a.go", source: "package a\n\nvar (\n\tA = 1\n)\n", code: "var (\n\tC = 4\n)", oldText: "1\n)\n", newText: "1\n)\n\nvar (\n\tC = 4\n)\n"},
	"a bare constant replaces a grouped one": {path: "a.go", source: "package a\n\nconst (\n\tA = 1 // one\n)\n", code: "const A = 2", oldText: "= 1", newText: "= 2"},
	"a struct keeps its fields": {path: "a.go", source: "package a\n\ntype Book struct {\n\tTitle string\n\tPages int\n}\n",
		code: "type Book struct {\n    ISBN string\n}", oldText: "int\n", newText: "int\n\tISBN string\n"},
	"one name does not replace a list of names": {path: "a.go", source: "package a\n\ntype P struct {\n\tX, Y int\n}\n", code: "type P struct {\n\tX float64\n}", expectedError: "already declared"},
	"main is added to a program": {path: "a.go", source: "package main\n\nfunc run() {}\n", code: "func usage() {}\n\nfunc main() { usage() }",
		oldText: "run() {}\n", newText: "run() {}\n\nfunc usage() {}\n\nfunc main() { usage() }\n"},
	"a library gets no main, nor its import": {path: "a.go", source: "package a\n\nfunc A() {}\n",
		code:    "package main\n\nimport (\n\"fmt\"\n\"io\"\n)\n\nfunc B() error { return io.EOF }\n\nfunc main() { fmt.Println(B()) }",
		oldText: "func A() {}\n", newText: "import \"io\"\n\nfunc A() {}\n\nfunc B() error { return io.EOF }\n"},
	"receivers separate methods": {path: "a.go", source: "package a\n\nfunc (s *S) Len() int { return 1 }\n", code: "func (t T) Len() int { return 2 }",
		oldText: "1 }\n", newText: "1 }\n\nfunc (t T) Len() int { return 2 }\n"},
	"a new init does not replace the old one":           {path: "a.go", source: "package a\n\nfunc init() { a() }\n", code: "func init() { b() }", expectedError: "ambiguous"},
	"a documentation comment keeps its directive":       {path: "a.go", source: "package a\n\n// F is old.\n//go:noinline\nfunc F() {}\n", code: "// F is new.\nfunc F() {}", oldText: "old", newText: "new"},
	"a missing brace does not delete the next function": {path: "a.go", source: "package a\n\nfunc A() {\n\tif x {\n}\n\nfunc B() {}\n", code: "func A() {}", expectedError: "hides where A ends"},

	"a definition does not replace a prototype": {path: "a.c", source: "int f(void);\n", code: "int f(void) { return 1; }", oldText: ";\n", newText: ";\n\nint f(void) { return 1; }\n"},

	"a line replaces the line with its key": {path: "site.yml", source: siteSource, code: "theme: dark", oldText: "light", newText: "dark"},
	"an excerpt keeps the rest":             {path: "site.yml", source: siteSource, code: "lang: fr\nfont: serif\ntheme: light", oldText: "fr\n", newText: "fr\nfont: serif\n"},
	"an unrelated fragment is rejected":     {path: "site.yml", source: siteSource, code: "font: serif", expectedError: "would delete lines 1-7"},
	"an omitted line is not deleted":        {path: "site.yml", source: siteSource, code: strings.Replace(siteSource, "port: 80\n", "", 1), expectedError: "would delete lines 4-4"},
	"a missing last newline stays missing":  {path: "a.txt", source: "x\nx\nz", code: "x\ny\nz\n", oldText: "x\nz", newText: "y\nz"},
	"invalid JSON is rejected":              {path: "a.json", source: "{\n\"a\": 1\n}\n", code: "{\n\"a\": 1\n\"b\": 2\n}", expectedError: "syntax error at line 3"},
}

func TestMergeCode(t *testing.T) {
	for name, c := range mergeCases {
		result, err := MergeCode(MergeRequest{Path: c.path, Source: c.source, Code: c.code, Targets: strings.Fields(c.targets)})
		if c.expectedError != "" {
			if err == nil || !strings.Contains(err.Error(), c.expectedError) {
				t.Errorf("%s: expected an error with %q, got %v and:\n%s", name, c.expectedError, err, result.Source)
			}
		} else if expected := strings.Replace(c.source, c.oldText, c.newText, 1); err != nil || result.Source != expected {
			t.Errorf("%s: error %v\nexpected %q\nactual   %q", name, err, expected, result.Source)
		}
	}
}

func TestUnseenDefinitionIsNotOverwritten(t *testing.T) {
	_, err := MergeCode(MergeRequest{
		Path: "a.py", Source: "def a():\n    pass\n\ndef clamp(row):\n    return row[:80]\n", Code: "def clamp(n):\n    return n\n\ndef scale(n):\n    return clamp(n)",
		IsVisible: func(_, last int) bool { return last < 4 },
	})
	if unseen, isUnseen := errors.AsType[*UnseenError](err); !isUnseen || *unseen != (UnseenError{"clamp", 4, 5}) {
		t.Errorf("expected an UnseenError for clamp, got %v", err)
	}
}

func TestDeleteDefinition(t *testing.T) {
	for _, c := range []struct{ path, source, symbol, expected string }{
		{"a.go", "package a\n\n// A is one.\nfunc A() {}\n\nfunc B() {}\n", "A", "package a\n\nfunc B() {}\n"},
		{"a.go", "package a\n\ntype T struct {\n\tA int // one\n\tB int\n}\n", "T.A", "package a\n\ntype T struct {\n\tB int\n}\n"},
		{"a.py", petsSource, "Dog", "class Cat:\n    def nap(self):\n        pass\n"},
		{"a.py", "class A:\n    @x\n    def f(self):\n        return 1\n", "f", "class A:\n    pass\n"},
		{"a.js", "module.exports = { a, b };\n", "a", "module.exports = { b };\n"},
		{"Door.java", doorSource, "missing", ""},
		{"a.py", strings.Replace(petsSource, "nap", "bark", 1), "bark", ""},
	} {
		if actual, err := DeleteDefinition(c.path, c.source, c.symbol); actual != c.expected || (err != nil) != (c.expected == "") {
			t.Errorf("deleting %s: error %v\nexpected %q\nactual   %q", c.symbol, err, c.expected, actual)
		}
	}
}

func TestFixImports(t *testing.T) {
	siblings := func() []string { return []string{"package a\nimport yaml \"example.com/y/v3\"\nvar log = 1\n"} }
	for _, c := range []struct{ path, before, after, expected string }{
		{"a.go", "package a\n\nimport \"fmt\"\n\nvar x = fmt.Sprint(1)\n", "package a\n\nimport \"fmt\"\n\nvar x  =  strconv.Itoa(1) // fmt.Sprint\n",
			"package a\n\nimport (\n\t\"strconv\"\n)\n\nvar x  =  strconv.Itoa(1) // fmt.Sprint\n"},
		{"a.go", "package a\n", "package a\n\nfunc f(path P) { yaml.F(log.X, path.Y) }\n", "package a\n\nimport yaml \"example.com/y/v3\"\n\nfunc f(path P) { yaml.F(log.X, path.Y) }\n"},
		{"a.go", "package a\n\nimport \"os\"\n\nvar x = os.Args\n", "package a\n\nimport \"os\"\n\nvar x = 1\n", "package a\n\nvar x = 1\n"},
		{"a.py", "", "def a(string):\n    return re.sub('os.x', string.lower(), a.time.now)\n", "import re\n\ndef a(string):\n    return re.sub('os.x', string.lower(), a.time.now)\n"},
		{"a.py", "", "import os.path\nos.path.join()\n", "import os.path\nos.path.join()\n"},
	} {
		if actual := FixImports(c.path, c.before, c.after, siblings); actual != c.expected {
			t.Errorf("expected %q\nactual   %q", c.expected, actual)
		}
	}
}

// FuzzMergeCode checks that a merge never panics, adds a syntax error, or loses a top-level definition.
func FuzzMergeCode(f *testing.F) {
	for _, c := range mergeCases {
		f.Add(c.path, c.source, c.code)
	}
	f.Fuzz(func(t *testing.T, path, source, code string) {
		result, err := MergeCode(MergeRequest{Path: path, Source: source, Code: code})
		before, after := syntax.Parse(path, source), syntax.Parse(path, result.Source)
		defer before.Close()
		defer after.Close()
		if err != nil || before.WasRecovered() || after.WasRecovered() && after.Language == "C" || len(before.ListErrors()) > 0 {
			return
		}
		if syntaxErrors := after.ListErrors(); len(syntaxErrors) > 0 {
			t.Fatalf("%q has the errors %v", result.Source, syntaxErrors)
		}
		for _, definition := range before.Root.Members {
			if definition.IsNamed() && len(after.FindSymbol(definition.Name)) == 0 {
				t.Fatalf("%q lacks %s", result.Source, definition.Name)
			}
		}
	})
}
