package repomap

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
)

// writeGlobalFiles writes files, relative to the global memory directory, and returns that directory.
func writeGlobalFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	directory := filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "miniclaude")
	if err := os.Mkdir(directory, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func TestLoadMemoryCombinesLinkedGlobalFileAndProjectFile(t *testing.T) {
	directory := writeGlobalFiles(t, map[string]string{"../dotfile.md": "Réponds en français.\n@tone.md\n@../other.md\n", "tone.md": "Be brief.\n", "../other.md": "outside\n"})
	if err := os.Symlink("../dotfile.md", filepath.Join(directory, "MINICLAUDE.md")); err != nil {
		t.Fatal(err)
	}
	memory, err := LoadMemory(gittest.NewRepo(t, map[string]string{"CLAUDE.md": "Use tabs.\n"}), 100)
	expected := "Réponds en français.\n@tone.md\n@../other.md\n\ntone.md:\nBe brief.\n\nUse tabs.\n"
	if err != nil || memory.Text != expected || memory.Name != "global MINICLAUDE.md, CLAUDE.md" || len(memory.Warnings) != 1 || memory.IsTruncated {
		t.Errorf("expected %q and one warning, actual %+v, %v", expected, memory, err)
	}
}

func TestLoadMemorySharesOneBudget(t *testing.T) {
	r := gittest.NewRepo(t, map[string]string{"long.md": strings.Repeat("imported\n", 1000)})
	for _, globalCount := range []int{1, 40, 1000} {
		for _, projectCount := range []int{1, 40, 1000} {
			writeGlobalFiles(t, map[string]string{"MINICLAUDE.md": strings.Repeat("global\n", globalCount)})
			gittest.WriteFile(t, r, "AGENTS.md", "@long.md\n"+strings.Repeat("local\n", projectCount))
			memory, err := LoadMemory(r, 200)
			if err != nil || len(memory.Text) > 600 || len(memory.Text) < 550 || !memory.IsTruncated ||
				strings.Count(memory.Text, "global") < min(globalCount, 40) || strings.Count(memory.Text, "local") < min(projectCount, 40) {
				t.Errorf("%d global and %d project lines: actual %+v, %v", globalCount, projectCount, memory, err)
			}
		}
	}
}

func TestLoadMemoryExpandsImports(t *testing.T) {
	writeGlobalFiles(t, nil)
	files := map[string]string{
		".gitignore": "local.md\n",
		"AGENTS.md": "\ufeff@rules/style.md\r\nSee (@1.md), ask @alice, mail a@code.md, not `a @code.md b`.\r\n```\r\n@code.md\r\n```\r\n" +
			"@missing.md\r\n@.env\r\n@local.md\r\n@link.md\r\n@.git/config\r\n@../outside.md\r\n",
		"rules/style.md": "Indent with tabs.\n@../AGENTS.md\n@names.md\n", "rules/names.md": "Use verbs.\n@style.md\n",
		"code.md": "FORBIDDEN\n", ".env": "FORBIDDEN\n",
	}
	for depth := 1; depth <= maxImportDepth+1; depth++ {
		files[fmt.Sprintf("%d.md", depth)] = fmt.Sprintf("depth %d\n@%d.md\n", depth, depth+1)
	}
	r := gittest.NewRepo(t, files)
	gittest.WriteFile(t, r, "local.md", "FORBIDDEN\n")
	if err := os.Symlink("local.md", r.GetAbsolutePath("link.md")); err != nil {
		t.Fatal(err)
	}
	memory, err := LoadMemory(r, 1000)
	if err != nil || len(memory.Warnings) != 6 {
		t.Errorf("expected 6 warnings, actual %q, %v", memory.Warnings, err)
	}
	for text, expectedCount := range map[string]int{"Indent with tabs.": 1, "Use verbs.": 1, "@alice": 1, "depth 5": 1, "depth 6": 0, "FORBIDDEN": 0, "[core]": 0} {
		if count := strings.Count(memory.Text, text); count != expectedCount {
			t.Errorf("%q occurs %d times, expected %d:\n%s", text, count, expectedCount, memory.Text)
		}
	}
}

func FuzzListImportReferences(f *testing.F) {
	f.Add("@a.md\n```go\n@b\n```\n~~~\n`@c` (@d/e.md).")
	f.Fuzz(func(t *testing.T, text string) {
		for _, reference := range listImportReferences(text) {
			if reference.path == "" || !strings.Contains(text, "@"+reference.path) {
				t.Errorf("reference %q is not in %q", reference.path, text)
			}
		}
	})
}
