package cli

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops/gittest"
	"miniclaude/modes/review"
)

func TestVimQuickfixParsesOneEntryPerFinding(t *testing.T) {
	gittest.RequireTool(t, "vim")
	var out bytes.Buffer
	term := ui.New(&out, io.Discard)
	view := reviewView{term, "src/", term.PrintResult}
	view.printFinding(review.Finding{Path: "src/my file.py", Line: 7, Severity: review.High, Message: `"a" fails at 12: see b.py:3:4: x`, Code: "y = xs[1:2:3]"})
	view.printFinding(review.Finding{Path: "top.py", Line: 9, Severity: review.Low, Message: "It is gone.", Code: "if f(1): pass", Removed: true})

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "findings"), out.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("vim", "-es", "-N", "-u", "NONE", "-i", "NONE", "-c", "cgetfile findings",
		"-c", `call writefile(map(filter(getqflist(), "v:val.valid"), "fnamemodify(bufname(v:val.bufnr), ':t') . '@' . v:val.lnum"), "read")`, "-c", "quit")
	cmd.Dir = dir
	if err := cmd.Run(); err != nil {
		t.Fatalf("vim failed (it needs +quickfix and +eval): %v", err)
	}
	const expected = "my file.py@7\ntop.py@9\n"
	if actual, _ := os.ReadFile(filepath.Join(dir, "read")); string(actual) != expected {
		t.Errorf("quickfix entries = %q, expected %q; input:\n%s", actual, expected, &out)
	}
}

func TestPathspecsAreRelativeToWorkingDirectory(t *testing.T) {
	for input, expected := range map[string]string{
		"a.go": "src/a.go", "../a.go": "src/../a.go", ":!*.md": ":!src/*.md", ":(exclude)a": ":(exclude)src/a", ":/a": ":/a", ":(top)a": ":(top)a",
	} {
		if actual := rebasePathspec("src/", input); actual != expected {
			t.Errorf("rebasePathspec(%q) = %q, expected %q", input, actual, expected)
		}
	}
}
