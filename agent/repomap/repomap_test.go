package repomap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

func createSymlink(t *testing.T, r *gitops.Repo, target, name string) {
	t.Helper()
	if err := os.Symlink(target, filepath.Join(r.Root, name)); err != nil {
		gittest.SkipOutsideCI(t, "cannot create a symlink: "+err.Error())
	}
}

func createExternalFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadMemoryUsesFirstExistingFile(t *testing.T) {
	writeGlobalFiles(t, nil)
	names := []string{"MINICLAUDE.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", ".cursorrules", ".windsurfrules", ".github/copilot-instructions.md"}
	files := map[string]string{}
	for _, name := range names {
		files[name] = "\uFEFFrègles\r\nof " + name
	}
	r := gittest.NewRepo(t, files)
	for _, name := range names {
		memory, err := LoadMemory(r, 100)
		if err != nil || memory.Name != name || memory.Text != "règles\nof "+name || memory.IsTruncated {
			t.Errorf("expected %s, actual %+v, %v", name, memory, err)
		}
		os.Remove(filepath.Join(r.Root, name))
	}
	if memory, err := LoadMemory(r, 100); err != nil || memory.Name != "" {
		t.Errorf("expected no memory without a file, actual %+v, %v", memory, err)
	}
}

func TestLoadMemoryTruncatesLongFile(t *testing.T) {
	writeGlobalFiles(t, nil)
	for _, text := range []string{strings.Repeat("a rule\n", 1e5), strings.Repeat("規則", 1e5)} {
		memory, err := LoadMemory(gittest.NewRepo(t, map[string]string{"AGENTS.md": text}), 100)
		if err != nil || !memory.IsTruncated || len(memory.Text) < 250 || len(memory.Text) > 300 ||
			!strings.HasPrefix(text, memory.Text) || !utf8.ValidString(memory.Text) {
			t.Errorf("expected a valid prefix of 250 to 300 bytes, actual %+v, %v", memory, err)
		}
	}
}

func TestLoadMemorySkipsDisallowedFiles(t *testing.T) {
	writeGlobalFiles(t, nil)
	r := gittest.NewRepo(t, map[string]string{".env": "A=1", "docs/rules.md": "be brief"})
	createSymlink(t, r, createExternalFile(t, "notes", "private"), "MINICLAUDE.md")
	createSymlink(t, r, ".env", "AGENTS.md")
	createSymlink(t, r, ".git/config", "CLAUDE.md")
	if err := exec.Command("mkfifo", filepath.Join(r.Root, "GEMINI.md")).Run(); err != nil {
		gittest.SkipOutsideCI(t, "cannot create a FIFO: "+err.Error())
	}
	createSymlink(t, r, "docs/rules.md", ".cursorrules")
	memory, err := LoadMemory(r, 100)
	if err != nil || memory.Text != "be brief" || len(memory.Warnings) != 4 {
		t.Errorf("expected docs/rules.md and 4 warnings, actual %+v, %v", memory, err)
	}
}

var sampleProjectFiles = map[string]string{
	"README.md":          "A shop. It computes the total with a discount.\n",
	"cart/cart.py":       "from pricing import apply_discount\n\ndef total(items):\n    return apply_discount(sum(items))\n",
	"cart/util.py":       "def clamp(x):\n    return x\n",
	"pricing.py":         "def apply_discount(x):\n    return x\n",
	"mail/util.py":       "def deliver():\n    print('sending the invoice')\n",
	"my notes.txt":       "nothing\n",
	"tests/test_cart.py": "def test_total():\n    apply_discount(1); apply_discount(2); total([])\n",
}

func mustSelectContext(t *testing.T, r *gitops.Repo, task string, tokens int) Selection {
	t.Helper()
	ranking, err := SelectContext(t.Context(), r, Request{Task: task, MaxTokens: 3000, MaxMapTokens: tokens})
	if err != nil {
		t.Fatal(err)
	}
	return ranking
}

func TestDefiningFileRanksFirst(t *testing.T) {
	r := gittest.NewRepo(t, sampleProjectFiles)
	for task, expected := range map[string]string{
		"apply_discount rounds wrongly": "pricing.py",
		"the total is wrong":            "cart/cart.py",
		"where do we send invoices?":    "mail/util.py",
	} {
		if ranking := mustSelectContext(t, r, task, 200); len(ranking.TopFiles) == 0 || ranking.TopFiles[0] != expected || !strings.HasPrefix(ranking.Map, expected+": ") {
			t.Errorf("%s: expected %s first, actual %+v", task, expected, ranking)
		}
	}
	if ranking := mustSelectContext(t, r, "hello", 200); len(ranking.TopFiles) > 0 {
		t.Errorf("expected no relevant file, actual %v", ranking.TopFiles)
	}
}

func TestNamedFiles(t *testing.T) {
	r := gittest.NewRepo(t, sampleProjectFiles)
	for _, c := range []struct{ prefix, task, expected string }{
		{"", "fix cart.py, then @pricing.py:12.", "cart/cart.py|pricing.py"},
		{"", "fix util.py and missing.py", ""},
		{"mail/", "fix util.py like ../cart/util.py", "mail/util.py|cart/util.py"},
		{"", `put "my notes.txt" in the README`, "README.md|my notes.txt"},
		{"", "see " + filepath.Join(r.Root, "pricing.py"), "pricing.py"},
		{"", "see .git/config and " + createExternalFile(t, "a.py", ""), ""},
	} {
		r.Prefix = c.prefix
		if actual := strings.Join(mustSelectContext(t, r, c.task, 200).NamedFiles, "|"); actual != c.expected {
			t.Errorf("%s: actual %q, expected %q", c.task, actual, c.expected)
		}
	}
}

func TestMapExcludesDisallowedFiles(t *testing.T) {
	r := gittest.NewRepo(t, map[string]string{"a.py": "def shown(): pass\n", ".env": "hidden=1\n"})
	createSymlink(t, r, createExternalFile(t, "x.py", "def hidden(): pass\n"), "out.py")
	createSymlink(t, r, ".env", "env.py")
	ranking := mustSelectContext(t, r, "find hidden in .env, env.py and out.py", 200)
	if ranking.Map != "a.py: shown" || len(ranking.NamedFiles)+len(ranking.TopFiles) > 0 {
		t.Errorf("expected only a.py in the map, actual %+v", ranking)
	}
}

func TestLargeRepository(t *testing.T) {
	files := map[string]string{"z/z/z/z.go": "package z\n\nfunc RareName() {}\n"}
	for i := range 2 * maxScannedFiles {
		files[fmt.Sprintf("p%d/f%d.go", i%7, i)] = "package p\n\nfunc F() {}\n"
	}
	r := gittest.NewRepo(t, files)
	for _, tokens := range []int{0, 30, 100, 1000} {
		if actual := mustSelectContext(t, r, "tidy up", tokens).Map; len(actual) > tokens*3 || len(actual) < tokens*2 {
			t.Errorf("map size of %d bytes is out of range for %d tokens", len(actual), tokens)
		}
	}
	if !slices.Equal(mustSelectContext(t, r, "document RareName", 100).TopFiles, []string{"z/z/z/z.go"}) {
		t.Error("RareName was not found in a file beyond maxScannedFiles")
	}
}

// BenchmarkSelectContext uses the repository at BENCH_REPO, by default this one.
func BenchmarkSelectContext(b *testing.B) {
	r, err := gitops.Open(filepath.Clean(os.Getenv("BENCH_REPO")))
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	for b.Loop() {
		if _, err := SelectContext(b.Context(), r, Request{Task: "add tests for the config parser", MaxTokens: 3000, MaxMapTokens: 500}); err != nil {
			b.Fatal(err)
		}
	}
}
