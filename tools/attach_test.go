package tools

import (
	"fmt"
	"strings"
	"testing"
)

const matchPrefixSource = "// MatchPrefix matches.\nfunc (m *Mux) MatchPrefix(s string) bool {\n\treturn s == m.prefix\n}\n"

// newRouterFixture has a router.go of 1,508 lines, with MatchPrefix at lines 1505-1508.
func newRouterFixture(t *testing.T) workspaceFixture {
	var source strings.Builder
	source.WriteString("package router\n\ntype Mux struct{ prefix string }\n\n")
	for index := range 500 {
		fmt.Fprintf(&source, "func Filler%d() {\n}\n\n", index)
	}
	return newWorkspaceFixture(t, fileContents{"router.go": source.String() + matchPrefixSource, "notes.txt": "a\nb\nc\n", "odd:2": "colon\n"})
}

func TestReadDefinition(t *testing.T) {
	f := newRouterFixture(t)
	expected := "[lines 3-3 of 1508]\ntype Mux struct{ prefix string }\n[lines 1505-1508 of 1508]\n" + matchPrefixSource
	for _, symbol := range []string{"MatchPrefix", "Mux.MatchPrefix", "(*Mux).MatchPrefix", "MatchPrefix()"} {
		assertEqual(t, f.requireSuccess("read_file", "path", "router.go", "symbol", symbol), expected)
	}
	for _, location := range []string{"router.go:1507", "./router.go:1507:9:", f.GetAbsolutePath("router.go") + ":1507"} {
		assertEqual(t, f.requireSuccess("read_file", "path", location), expected)
	}
	assertEqual(t, f.requireSuccess("read_file", "path", "notes.txt:2-3"), "b\nc\n[lines 2-3 of 3]")
	assertEqual(t, f.requireSuccess("read_file", "path", "odd:2"), "colon\n")
	f.assertFailure("the nearest are: MatchPrefix", "read_file", "path", "router.go", "symbol", "MatchPrefx")
	f.assertFailure("not parsed", "read_file", "path", "notes.txt", "symbol", "a")
	f.assertFailure("only 3 lines", "read_file", "path", "notes.txt:9")
	f.assertFailure("ends before it starts", "read_file", "path", "notes.txt:3-2")
}

func TestReadNotebookOmitsOutputs(t *testing.T) {
	notebook := `{"cells":[{"cell_type":"code","source":["x = 1\n","x"],"outputs":[{"text":"OUTPUT"}]},{"cell_type":"markdown","source":"Title"}]}`
	f := newWorkspaceFixture(t, fileContents{"a.ipynb": notebook})
	cells, _, _ := strings.Cut(f.requireSuccess("read_file", "path", "a.ipynb"), "[cells without outputs")
	assertEqual(t, cells, "# %% cell 1 [code]\nx = 1\nx\n# %% cell 2 [markdown]\nTitle\n")
	assertEqual(t, f.requireSuccess("read_file", "path", "a.ipynb", "offset", "1"), notebook)
}

func TestAttachExcerpt(t *testing.T) {
	f := newRouterFixture(t)
	first, isWhole, err := f.AttachExcerpt("router.go", []string{"fix", "MatchPrefix"})
	if err != nil || isWhole || !strings.HasSuffix(first, matchPrefixSource) || strings.Contains(first, "Filler") {
		t.Fatalf("AttachExcerpt = %q, %v, %v; expected MatchPrefix alone", first, isWhole, err)
	}
	second, _, _ := f.AttachExcerpt("router.go", nil)
	assertEqual(t, second, first)
	if text, isWhole, _ := f.AttachExcerpt("notes.txt", nil); text != "a\nb\nc\n" || !isWhole {
		t.Errorf("AttachExcerpt of a small file = %q, %v", text, isWhole)
	}
}

func TestSearchFindsGoMethod(t *testing.T) {
	f := newRouterFixture(t)
	for _, pattern := range []string{"func MatchPrefix", "func MatchPrefix(", `^func\s+MatchPrefix\(`, "(?i)func matchprefix"} {
		assertEqual(t, f.requireSuccess("search", "pattern", pattern), "router.go:1506:func (m *Mux) MatchPrefix(s string) bool {")
	}
	assertContains(t, f.requireSuccess("search", "pattern", "m.prefix"), "[router.go:1507 is in MatchPrefix, from line 1506]")
}
