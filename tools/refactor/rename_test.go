package refactor

import (
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/txtar"
)

// renameCase is a txtar archive whose first file defines the symbol. In it, § stands
// for an occurrence that is renamed, and «a|b» for the text a that becomes b.
type renameCase struct{ name, newName, archive string }

func expandRenameArchive(archive, name, group string) map[string]string {
	_, name = splitQualifiedName(name)
	archive = regexp.MustCompile(`«(.*?)\|(.*?)»`).ReplaceAllString(strings.ReplaceAll(archive, "§", name), group)
	sources := map[string]string{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		sources[file.Name] = string(file.Data)
	}
	return sources
}

var findGoRoot = sync.OnceValue(func() string {
	output, _ := exec.Command("go", "env", "GOROOT").Output() // on error, the cases that import a package fail
	return strings.TrimSpace(string(output))
})

func (c renameCase) runRename() (RenameResult, error) {
	return RenameSymbol(RenameRequest{
		Path: txtar.Parse([]byte(c.archive)).Files[0].Name, Name: c.name, NewName: c.newName, Sources: expandRenameArchive(c.archive, c.name, "$1"),
		FindGoPackage: func(importPath string) string { return filepath.Join(findGoRoot(), "src", importPath) },
	})
}

func TestRenameChangesExactlyTheReferences(t *testing.T) {
	for title, c := range map[string]renameCase{
		"Go function, tests and build tags": {"Open", "Dial", "-- a/a.go --\n//go:build !windows\n\npackage a\n\n// § opens.\nfunc §() {}\n\nfunc f(Open int) int { return Open }\n" +
			"-- a/a_windows.go --\npackage a\n\nfunc §() {}\n-- a/a_test.go --\npackage a_test\n\nimport (\n\"os\"\n\"m/a\"\n)\n\nfunc Example§() { a.§(); os.Open(``) }\n-- go.mod --\nmodule m\n"},
		"Go interface and embedding": {"Dog.bark", "speak", "-- a.go --\npackage a\ntype pet interface{ §() }\ntype Dog struct{}\nfunc (*Dog) §() {}\ntype Cat struct{}\nfunc (Cat) §() {}\n" +
			"type Tree struct{ bark int }\ntype Pup struct{ *Dog }\nfunc f(p Pup, q pet, t Tree) { p.§(); q.§(); _ = t.bark }\n"},
		"Go embedded type":             {"base", "core", "-- a.go --\npackage a\ntype § struct{}\ntype T struct{ *§ }\nvar v = T{§: nil}.§\n"},
		"Go generic field":             {"item", "value", "-- a.go --\npackage a\ntype Box[T any] struct{ § T }\nvar v = Box[int]{§: 1}.§\n"},
		"Python attribute of a module": {"join", "combine", "-- paths.py --\nimport os\ndef §(a, b):\n    return os.path.join(a, b) + ','.join(a)\n"},
		"Python imports": {"load", "fetch", "-- p/a.py --\n__all__ = ['§']\ndef §():\n    '''\n    >>> §()\n    '''\n    return f'{§()} load'\ndef g(load):\n    return [load for load in load]\n" +
			"def h():\n    global §\n    § = 1\nclass C:\n    load = 2\n    def m(self):\n        return §(load=self.load)\n-- p/__init__.py --\nfrom .a import *\n" +
			"-- b.py --\nimport json, p.a as q, p\nfrom p import § as get, a\nfrom p.a import §\nq.§(p.§, a.§, §, get, json.load)\n-- c.py --\nfrom json import load\nload()\n"},
		"Python annotation":          {"Node", "Vertex", "-- a.py --\nclass §:\n    def f(self) -> 'list[§]':\n        print('a Node')\n"},
		"Python unique method":       {"bark", "speak", "-- a.py --\nclass Dog:\n    def §(self): pass\nclass Pup(Dog):\n    def §(self): super().§()\n-- b.py --\ndef f(pet, bark):\n    pet.§(bark)\n"},
		"Python typed receivers":     {"Dog.run", "go", "-- a.py --\nclass Dog:\n    def §(self): self.§()\nclass Job:\n    def run(self): self.run()\ndef f(j: Job):\n    d = Dog()\n    d.§(j.run())\n"},
		"JavaScript template string": {"escape", "escapeHtml", "-- tags.js --\nfunction §(s) {}\nfunction link(url, text) {\n  return `<a href=\"${§(url)}\">escape` + §(text) + \"</a>\";\n}\n"},
		"CommonJS": {"total", "sum", "-- a.js --\nfunction §() {}\nconst o = { «total|total: sum» };\nconst f = ({ total }) => total;\nmodule.exports = { §, o };\n" +
			"-- b.js --\nconst { §, o } = require('./a');\nconst a = require('./a.js'), { §: t } = a;\na.§(§, o.total);\n"},
		"TypeScript exports": {"Shape", "Figure", "-- a.ts --\nexport class § {}\nfunction f<Shape>(s: Shape) {}\n-- index.ts --\nexport * from './a.js';\nexport { § as S } from './a';\n" +
			"-- b.tsx --\nimport { § } from '.';\nimport * as n from './a';\nconst s: n.§ = <§></§>;\n-- c.ts --\nimport { Shape } from 'three';\nnew Shape();\n"},
		"JavaScript method": {"Cart.addItem", "put", "-- a.js --\nexport class Cart { §() { this.§(); } }\nexport const f = (c) => { const { «addItem|put: addItem» } = c; c?.§(addItem); };\n"},
		"Rust function": {"parse_all", "read", "-- src/a.rs --\n/// ```\n/// m::§();\n/// ```\npub fn §() {}\nfn f() { let parse_all = §(); println!(\"{parse_all}\"); }\n" +
			"-- src/lib.rs --\nmod a;\nuse crate::a::{§};\nfn g() { assert!(§() == a::§()); }\n"},
		"Rust field": {"depth", "height", "-- a.rs --\nstruct S { §: u8 }\nfn f(depth: u8) -> u8 { let s = S { «depth|height: depth» }; s.§ }\n"},
		"Rust trait": {"Pet::bark", "speak", "-- a.rs --\ntrait Pet { fn §(&self); }\nimpl Pet for Dog { fn §(&self) {} }\nfn f(p: &dyn Pet) { p.§(); Dog::§(&Dog); }\n"},
		"Java method": {"Door.size", "width", "-- Door.java --\nclass Door { int size; int §() { return size + §(); } }\n" +
			"-- Gate.java --\nclass Gate extends Door { int §() { return 1; } int f(Door d, java.util.List<Door> l) { return d.§() + l.size(); } }\n"},
		"Java class": {"Door", "Gate", "-- a/Door.java --\npackage a;\npublic class § { §() {} static § make() { return new §(); } }\n-- b/B.java --\npackage b;\nimport a.§;\nclass B { § d = §.make(); }\n" +
			"-- c/C.java --\npackage c;\nimport x.Door;\nclass C { Door d; }\n"},
		"Java field and result types": {"Door.open", "unlock", "-- Door.java --\nclass Door { void §() {} }\n-- House.java --\nclass House { Door door; Door get() { return door; }\n" +
			"void f(House h, Object o, x.Door d) { h.door.§(); h.get().§(); get().§(); ((Door) o).§(); d.open(); } }\n"},
		"Java enum constant": {"Side.LEFT", "PORT", "-- Side.java --\nenum Side { §; int f(Side s) { switch (s) { case §: return 1; } return 0; } }\n"},
		"Rust field and result types": {"Stack::len", "depth", "-- a.rs --\nstruct Stack { items: Vec<u8> }\nimpl Stack { fn new() -> Self { todo!() } fn §(&self) -> usize { self.items.len() } }\n" +
			"struct Vm { stack: Stack }\nfn f(vm: &Vm) { vm.stack.§(); Stack::new().§(); }\n"},
		"Python attribute type":    {"Dog.bark", "speak", "-- a.py --\nimport zoo\nclass Dog:\n    def §(self): pass\nclass Home:\n    def __init__(self, dog: Dog | None):\n        self.dog = dog\n    def f(self): self.dog.§()\n"},
		"C field through pointers": {"node.next", "link_to", "-- a.c --\nstruct node { struct node *§; };\nvoid f(struct node *n) { n->§->§ = 0; }\n"},
		"Rust documentation link":  {"Stack", "Pile", "-- a.rs --\n/// Stack frames come from [`§::new`].\npub struct §;\n"},
		"C function":               {"scan", "parse", "-- a.c --\nint §(int n) { return §(n); }\nint f(int scan) { return scan; }\n-- a.h --\nint §(int);\n#define RUN(x) §(x.scan)\n-- b.c --\nstatic int scan(void) { return scan(); }\n"},
	} {
		t.Run(title, func(t *testing.T) {
			result, err := c.runRename()
			if err != nil {
				t.Fatal(err)
			}
			sources := expandRenameArchive(c.archive, c.name, "$1")
			maps.Copy(sources, result.Sources)
			for filePath, expected := range expandRenameArchive(c.archive, c.newName, "$2") {
				if sources[filePath] != expected {
					t.Errorf("%s is\n%s\nexpected\n%s", filePath, sources[filePath], expected)
				}
			}
		})
	}
}

func TestRenameRejectsConflictsAndUnresolvedNames(t *testing.T) {
	for _, c := range []struct {
		expected string
		renameCase
	}{
		{"keyword", renameCase{"f", "class", "-- a.py --\ndef f(): pass\n"}},
		{"identifiers", renameCase{"f", "a-b", "-- a.py --\ndef f(): pass\n"}},
		{"does not define", renameCase{"g", "h", "-- a.py --\ng()\n"}},
		{"several definitions", renameCase{"f", "h", "-- a.py --\nclass A:\n  def f(s): pass\nclass B:\n  def f(s): pass\n"}},
		{"conflict", renameCase{"f", "g", "-- a.go --\npackage a\nfunc f() {}\n-- b.go --\npackage a\nfunc g() {}\n"}},
		{"a.go:3", renameCase{"f", "g", "-- a.go --\npackage a\nvar f int\nfunc h(g int) int { return f }\n"}},
		{"conflict", renameCase{"f", "len", "-- a.go --\npackage a\nfunc f(string) int { return len(``) }\n"}},
		{"implements io.Closer", renameCase{"Close", "Stop", "-- a.go --\npackage a\nimport _ \"io\"\ntype T int\nfunc (T) Close() error { return nil }\n"}},
		{"a.go:4", renameCase{"Title", "Name", "-- a.go --\npackage a\ntype T struct{ Title string }\n\nconst page = `{{.Title}}`\n"}},
		{"a.py:2", renameCase{"f", "g", "-- a.py --\ndef f(): pass\ndef h(g): f()\n"}},
		{"a.py:1", renameCase{"f", "len", "-- a.py --\ndef f(x): return len(x)\n"}},
		{"b.py:2", renameCase{"f", "g", "-- a.py --\ndef f(): pass\n-- b.py --\nfrom a import f\ndef g(): pass\n"}},
		{"a.py:3", renameCase{"get", "fetch", "-- a.py --\nclass A:\n  def get(s): pass\ndef h(x): x.get()\n"}},
		{"a.py:3", renameCase{"bark", "speak", "-- a.py --\nclass A:\n  def bark(s): pass\ngetattr(A(), 'bark')\n"}},
		{"override a member of Thread", renameCase{"run", "go", "-- a.py --\nclass A(threading.Thread):\n  def run(s): pass\n"}},
		{"conflict", renameCase{"bark", "sit", "-- a.js --\nclass A extends B { bark() {} }\nclass B { sit() {} }\n"}},
		{"a.js:3", renameCase{"handle", "serve", "-- a.js --\nconst Router = require('router');\nconst app = {};\napp.handle = function () { this.router.handle(); };\n"}},
		{"fixed meaning", renameCase{"true", "yes", "-- a.c --\n#define true 1\nint a = true;\n"}},
		{"b.vue:1", renameCase{"f", "g", "-- a.js --\nexport function f() {}\n-- b.vue --\n<p>{{ f() }}</p>\n"}},
		{"override a member of Display", renameCase{"fmt", "show", "-- a.rs --\nimpl fmt::Display for A { fn fmt(&self) {} }\n"}},
		{"a.rs:3", renameCase{"read_exact", "fill", "-- a.rs --\nstruct A;\nimpl A { fn read_exact(&self) {} }\nfn f() { std::io::stdin().read_exact(&mut []); }\n"}},
		{"a.rs:4", renameCase{"elapsed", "age", "-- a.rs --\nstruct Instant;\nimpl Instant { fn elapsed(&self) {} }\n\nfn f(i: std::time::Instant) { i.elapsed(); }\n"}},
		{"a.rs:2", renameCase{"elapsed", "age", "-- a.rs --\n//! ```\n//! now().elapsed();\n//! ```\nimpl A { pub fn elapsed(&self) {} }\n"}},
		{"override a member of Error", renameCase{"description", "text", "-- a.rs --\nstruct Error;\nimpl std::error::Error for Error { fn description(&self) {} }\n"}},
		{"A.java:2", renameCase{"getSimpleName", "getLabel", "-- A.java --\nclass A { String getSimpleName() {\nreturn getClass().getSimpleName(); } }\n"}},
		{"A.java:2", renameCase{"interrupt", "halt", "-- A.java --\nclass A { void interrupt() {}\nclass B extends Thread { void f() { interrupt(); } } }\n"}},
		{"override a member of Supplier", renameCase{"A.get", "take", "-- A.java --\nclass A { public A get() { return this; } }\nclass B extends A implements Supplier<A> {}\n"}},
		{"standard library", renameCase{"readResolve", "resolve", "-- A.java --\nclass A { private Object readResolve() { return this; } }\n"}},
		{"override a member of Thread", renameCase{"run", "go", "-- a.py --\nimport threading\nclass Thread(threading.Thread):\n  def run(s): pass\n"}},
		{"override a member of HelpFormatter", renameCase{"_split_lines", "_wrap", "-- a.py --\nclass A(argparse.HelpFormatter):\n  def _split_lines(s): pass\n"}},
		{"standard library", renameCase{"write", "emit", "-- a.py --\nclass A:\n  def write(s, text): pass\nprint(1, file=A())\n"}},
		{"a.py:3", renameCase{"swapcase", "flip", "-- a.py --\nclass A:\n  def swapcase(s): pass\ndef h(x): x.swapcase()\n"}},
		{"a.py:3", renameCase{"iter_rows", "rows", "-- a.py --\nclass A:\n  def iter_rows(s): pass\ndef h(x): x.iter_rows()\n-- b.py --\nimport os, openpyxl\n"}},
		{"a.js:3", renameCase{"scrollIntoView", "show", "-- a.js --\nclass A { scrollIntoView() {} }\nlet a = new A(); a = document.body;\na.scrollIntoView();\n"}},
		{"a.js:2", renameCase{"A.end", "stop", "-- a.js --\nclass A { end() {} f(s) {\ns.on('data', function () { this.end(); }); } }\n"}},
		{"a.rs:3", renameCase{"len", "size", "-- a.rs --\nstruct Id(String);\nimpl Id { fn len(&self) {} }\nfn f(Id(text): Id) { text.len(); }\n"}},
		{"rules.pro:1", renameCase{"Door", "Gate", "-- Door.java --\npackage a;\nclass Door {}\n-- rules.pro --\n-keep class a.Door\n"}},
		{"beans.xml:1", renameCase{"Door", "Gate", "-- Door.java --\npackage a;\nclass Door {}\n-- beans.xml --\n<bean class='a.Door'/>\n"}},
		{"services/a.Door:1", renameCase{"Door", "Gate", "-- Door.java --\npackage a;\ninterface Door {}\n-- META-INF/services/a.Door --\na.Hatch\n"}},
		{"b.c:1", renameCase{"f", "g", "-- a.c --\nint f(void) {}\n-- b.c --\nint g(void) {}\n"}},
	} {
		if _, err := c.runRename(); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("renaming %s to %s in\n%s\nreturned %v, expected an error with %q", c.name, c.newName, c.archive, err, c.expected)
		}
	}
}
