package repomap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

// A languageSample is a source file with a target definition after 300 others.
type languageSample struct {
	path, header, fillerFormat, definition, footer string
	symbols                                        []string
	frameFormats                                   []string // with the line number as the only argument
}

var languageSamples = []languageSample{
	{
		"http/router.go", "package http\n\ntype Mux struct{}\n", "\nfunc filler%d() {\n}\n", "func (m *Mux) MatchPrefix() int {\n\treturn filler7() + faulty\n}\n", "",
		[]string{"MatchPrefix", "Mux.MatchPrefix", "(*Mux).MatchPrefix", "http.MatchPrefix"},
		[]string{"\t/absolute/path/http/router.go:%d +0x4f", "./http/router.go:%d:9: undefined: faulty", "    router.go:%d: failed", "\texample.com/m/http/router.go:%d", `C:\src\http\router.go:%d`},
	},
	{
		"shop/cart.py", "class Cart:\n", "\n    def filler%d(self):\n        pass\n", "    def subtotal(self):\n        return self.filler7() + faulty\n", "",
		[]string{"subtotal", "Cart.subtotal", "shop.cart.Cart.subtotal", "`subtotal`"},
		[]string{`  File "/home/a b/shop/cart.py", line %d, in subtotal`, "shop/cart.py:%d: NameError", "\x1b[1m\x1b[31mshop/cart.py\x1b[0m:%d: in subtotal"},
	},
	{
		"app/(site)/[id]/view.ts", "export class View {\n", "\n  filler%d() {\n  }\n", "  async renderPage<T>(value: T) {\n    return this.filler7() + faulty;\n  }\n", "}\n",
		[]string{"renderPage", "View#renderPage"},
		[]string{"    at View.renderPage (file:///srv/app/(site)/[id]/view.ts:%d:7)", "app/(site)/[id]/view.ts(%d,5): error TS2304", "render@http://localhost:5173/app/(site)/[id]/view.ts?t=1:%d:3"},
	},
	{
		"lib/response.js", "var res = {};\n", "\nfunction filler%d() {\n}\n", "res.json = function json() {\n  return filler7() + faulty;\n};\n", "",
		[]string{"res.json", "json"},
		[]string{"    at /srv/lib/response.js:%d:3"},
	},
	{
		"core/src/lexer.rs", "impl Lexer {\n", "\n    fn filler%d(&self) {\n    }\n", "    pub(crate) fn next_token(&self) -> u8 {\n        self.filler7() + faulty\n    }\n", "}\n",
		[]string{"next_token", "Lexer::next_token", "crate::lexer::Lexer::next_token"},
		[]string{"thread 'main' panicked at src/lexer.rs:%d:9:", "  --> core/src/lexer.rs:%d:26"},
	},
	{
		"src/main/java/com/acme/Parser.java", "class Parser {\n", "\n  void filler%d() {\n  }\n", "  public <T> List<T> readAll(String s) {\n    return filler7() + faulty;\n  }\n", "}\n",
		[]string{"readAll", "com.acme.Parser#readAll"},
		[]string{"\tat com.acme.Parser$1.lambda$readAll$0(Parser.java:%d)", "\tat app//com.acme.Parser.readAll(Parser.java:%d)", "[ERROR] /ci/src/main/java/com/acme/Parser.java:[%d,5] cannot find symbol"},
	},
	{
		"buffer.c", "#include <stdio.h>\n", "\nint filler%d(void)\n{\n}\n", "API(char *) grow_buffer(void) {\n    return filler7() + faulty;\n}\n", "",
		[]string{"grow_buffer"},
		[]string{"../buffer.c:%d:5: error: undeclared", "    #0 0x4f5a in grow_buffer /build/buffer.c:%d:12"},
	},
}

// buildSource returns the file, and the line of the definition that has "faulty".
func (sample languageSample) buildSource() (source string, faultyLine int) {
	source = sample.header
	for index := range 300 {
		source += fmt.Sprintf(sample.fillerFormat, index)
	}
	source += "\n" + sample.definition + sample.footer
	return source, 1 + strings.Count(source[:strings.Index(source, "faulty")], "\n")
}

func newSampleRepo(t *testing.T, files map[string]string) *gitops.Repo {
	for _, sample := range languageSamples {
		files[sample.path], _ = sample.buildSource()
	}
	return gittest.NewRepo(t, files)
}

func formatSelection(selection Selection) string {
	text := strings.Join(selection.Notes, "\n") + "\n" + selection.Diff
	for _, file := range selection.Files {
		text += file.Path + "\n" + file.Text
	}
	return text
}

// assertSelection checks that the selection for task, or its report, has each of expected, and none that starts with "!".
func assertSelection(t *testing.T, r *gitops.Repo, task string, expected ...string) {
	t.Helper()
	selection := mustSelectContext(t, r, task, 100)
	text := formatSelection(selection) + "\n" + selection.Report
	for _, part := range expected {
		if part, isExcluded := strings.CutPrefix(part, "!"); strings.Contains(text, part) == isExcluded {
			t.Errorf("task %.300q: %q, excluded = %v, in:\n%.1500s", task, part, isExcluded, text)
		}
	}
}

func TestNamedSymbolIsAttachedWithCalledSignatures(t *testing.T) {
	r := newSampleRepo(t, map[string]string{})
	phrasings := []string{"why does %s skip the last segment?", "Corrige l'appel d'%s, s'il te plaît", "修复%s的问题", "%s"}
	for position, sample := range languageSamples {
		for index, symbol := range sample.symbols {
			assertSelection(t, r, fmt.Sprintf(phrasings[(position+index)%len(phrasings)], symbol), sample.definition, "!filler150")
		}
		assertSelection(t, r, sample.symbols[0]+" in "+sample.path, sample.definition, "Called by the code below:\n"+sample.path, "!filler150")
	}
	assertSelection(t, r, "fix subtotal of Cart", "class Cart:\n", "faulty", "!filler150")
	assertSelection(t, r, "fix MatchPrefix", "type Mux struct{}\n")
	assertSelection(t, r, "fix MatchPrefx", "no definition of MatchPrefx")
}

func TestFrameIsAttached(t *testing.T) {
	r := newSampleRepo(t, map[string]string{"other/Parser.java": strings.Repeat("// wrong package\n", 1000)})
	for _, sample := range languageSamples {
		_, line := sample.buildSource()
		for _, format := range sample.frameFormats {
			assertSelection(t, r, "explain this\n\n"+fmt.Sprintf(format, line)+"\r\n", sample.definition, "!filler150", "!wrong package")
		}
	}
	for _, frame := range []string{"/usr/local/go/src/net/http/router.go:30", "/srv/node_modules/x/lib/response.js:30:1", `File "/v/site-packages/shop/cart.py", line 30`, "router.go:99999"} {
		assertSelection(t, r, "explain this\n\n"+frame, "!filler")
	}
}

func TestNamedPaths(t *testing.T) {
	files := map[string]string{
		"spec.md": strings.Repeat("A rule of the spec.\n", 250) + "The last rule.\n", "http/middleware.go": "package http\n", ".env": "KEY=hidden\n", "logo.png": "\x00",
		"plot.ipynb": `{"cells":[{"cell_type":"code","source":["x = 1"],"outputs":[{"text":"OUTPUT"}]}]}`,
	}
	task := "compare"
	for index := range 13 {
		files[fmt.Sprintf("notes/%d.txt", index)] = fmt.Sprintf("note %d\n", index)
		task += fmt.Sprintf(" @./notes/%d.txt", index)
	}
	r := newSampleRepo(t, files)
	assertSelection(t, r, task, "note 0\n", "note 12\n")
	assertSelection(t, r, "read @notes/", "note 0\n", "note 12\n")
	assertSelection(t, r, "read @shop/", "shop/ has: shop/cart.py", "truncated shop/ (0 of 1 files)")
	assertSelection(t, r, "simplify @router.go:455-459", "filler150", "attached http/router.go:455-459", "!filler149", "!filler7")
	assertSelection(t, r, "simplify @router.go:30-20", "30-20 is not a valid range", "!filler")
	assertSelection(t, r, "simplify @router.go:5000-5001", "is not a valid range: the file has lines 1-907")
	assertSelection(t, r, "does @shop/cart.py follow @spec.md?", "The last rule.", "filler0", "truncated shop/cart.py (lines 1-")
	assertSelection(t, r, "document @http/midleware.go", "http/midleware.go does not exist (nearest: http/middleware.go)")
	assertSelection(t, r, "use @pytest.fixture and @types/node, then tell me@example.com", "!does not exist")
	assertSelection(t, r, "see @plot.ipynb", "x = 1", "!OUTPUT")
	assertSelection(t, r, "see @.env and @logo.png", ".env is not attached", "logo.png is not attached", "!hidden")
}

func TestFailingTestAndItsCalleesAreAttached(t *testing.T) {
	r := newSampleRepo(t, map[string]string{
		"http/router_test.go": "package http\n\nfunc TestRoute(t *testing.T) {\n\tcheck(t)\n}\n\nfunc check(t *testing.T) {\n\tnew(Mux).MatchPrefix()\n}\n",
		"tests/test_cart.py":  "class CartTests:\n    def test_sum(self):\n        assert Cart().subtotal() == 1\n",
		"test/json.js":        "it('sends', function () {\n  assert(res.json());\n});\n",
	})
	assertSelection(t, r, "fix\n\n--- FAIL: TestRoute/case (0.00s)\nFAIL", "func TestRoute", languageSamples[0].definition)
	assertSelection(t, r, "fix\n\nFAILED tests/test_cart.py::CartTests::test_sum - assert", "def test_sum", languageSamples[1].definition)
	assertSelection(t, r, "fix\n\nFAIL: test_sum (tests.test_cart.CartTests.test_sum)", "def test_sum", languageSamples[1].definition)
	assertSelection(t, r, "fix\n\n    at Context.<anonymous> (test/json.js:2:3)", "it('sends'", languageSamples[3].definition)
}

func TestUncommittedChangesFollowTheSelectedCode(t *testing.T) {
	r := newSampleRepo(t, map[string]string{})
	source, _ := languageSamples[0].buildSource()
	gittest.WriteFile(t, r, "http/router.go", strings.NewReplacer("faulty", "edited", "filler150", "renamed").Replace(source))
	assertSelection(t, r, "relis mes modifications", "+\treturn filler7() + edited", "+func renamed")
	assertSelection(t, r, "fix MatchPrefix", "+\treturn filler7() + edited", "!renamed")
	assertSelection(t, r, "fix subtotal in cart.py", "!edited")
	gittest.WriteFile(t, r, "http/router.go", "package http\n")
	assertSelection(t, r, "relis mes modifications", "Files with uncommitted changes, the latest first: http/router.go", "!filler150")
}

func TestChangedFileIsRefreshed(t *testing.T) {
	r := newSampleRepo(t, map[string]string{"spec.md": "new text\n", "same.md": "same\n"})
	shown := map[string]string{
		"spec.md": "old text\n", "same.md": "same\n", "shop/cart.py": "[lines 1-1 of 9]\nclass Cart:\n",
		"http/router.go": "[lines 5-7 of 9]\n" + strings.Replace(languageSamples[0].definition, "faulty", "old", 1),
	}
	selection, err := SelectContext(t.Context(), r, Request{Task: "mieux ?", MaxTokens: 3000, ShownFiles: shown})
	text := formatSelection(selection)
	if err != nil || len(selection.Files) != 2 || !strings.Contains(text, "new text") || !strings.Contains(text, languageSamples[0].definition) || !strings.Contains(text, ": http/router.go, spec.md") {
		t.Errorf("expected spec.md and MatchPrefix to be refreshed, actual %v:\n%s", err, text)
	}
}

func TestSelectionIsWithinBudgetAndHasTheStatedLines(t *testing.T) {
	r, random := newSampleRepo(t, map[string]string{}), rand.New(rand.NewPCG(1, 2))
	for range 20 {
		request := Request{MaxTokens: random.IntN(1500)}
		for range 3 {
			sample := languageSamples[random.IntN(len(languageSamples))]
			request.Task += []string{sample.symbols[0], "@" + sample.path, fmt.Sprintf("@%s:%d-%d", sample.path, random.IntN(500), random.IntN(2000)), "Cart"}[random.IntN(4)] + " "
		}
		selection, err := SelectContext(t.Context(), r, request)
		if size := len(formatSelection(selection)); err != nil || size > convertTokensToBytes(request.MaxTokens)+1 {
			t.Errorf("%+v: %d bytes, error %v", request, size, err)
		}
		for _, file := range selection.Files {
			lines := slices.Collect(strings.Lines(gittest.ReadFile(t, r, file.Path)))
			for _, selected := range file.Lines {
				if !strings.Contains(file.Text, strings.Join(lines[selected.First-1:selected.Last], "")) {
					t.Errorf("%+v: %s lacks lines %s", request, file.Path, selected)
				}
			}
		}
	}
}

func TestSymbolIsFoundBeyondTheIndexLimit(t *testing.T) {
	files := map[string]string{"z/z/z/z.go": "package z\n\nfunc RareName() {}\n"}
	for index := range maxIndexedFiles + 1 {
		files[fmt.Sprintf("p/f%d.go", index)] = "package p\n"
	}
	assertSelection(t, gittest.NewRepo(t, files), "document RareName", "func RareName() {}")
}

func TestShortenLogKeepsFramesAndRequest(t *testing.T) {
	noise := strings.Repeat("INFO request served\n", 5000)
	shortened := ShortenLog("explain this\n\n"+noise+"panic: boom\n\t/a/router.go:12 +0x4f\n"+noise+"exit status 2", 1000)
	for _, expected := range []string{"explain this\n", "panic: boom\n\t/a/router.go:12", "lines omitted]", "exit status 2"} {
		if !strings.Contains(shortened, expected) || len(shortened) > 1100 {
			t.Errorf("expected %q in at most 1100 bytes, actual:\n%s", expected, shortened)
		}
	}
	if ShortenLog(noise, 1000) != noise {
		t.Error("a text without frames was shortened")
	}
}

func FuzzTaskParsers(f *testing.F) {
	for _, sample := range languageSamples {
		f.Add("fix " + sample.symbols[0] + "\n" + fmt.Sprintf(sample.frameFormats[0], 7) + "\n" + sample.definition)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, frame := range ParseFrames(text) {
			if frame.Line < 1 || frame.Path == "" {
				t.Errorf("invalid frame %+v", frame)
			}
		}
		if shortened := ShortenLog(strings.Repeat(text+"\n", 50), 1000); ShortenLog(shortened, 1000) != shortened {
			t.Errorf("a shortened log of %d bytes was shortened again", len(shortened))
		}
		parseFailingTests(text)
		findSymbolMentions(extractInstruction(text))
		for _, sample := range languageSamples {
			for _, name := range listDeclaredNames(sample.path, text) {
				if !strings.Contains(text, name) {
					t.Errorf("%s: name %q is not in the text", sample.path, name)
				}
			}
		}
	})
}
