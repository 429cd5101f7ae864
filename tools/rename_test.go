package tools

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

func TestRenameSymbolChangesAllFilesOrNone(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.py": "def calc():\r\n    pass\r\n", "b.py": "from a import calc\n"})
	action := f.assertApproval("", "rename_symbol", "path", "a.py", "name", "calc", "new_name", "total")
	assertEqual(t, strings.Join(action.Paths, ","), "a.py,b.py")
	f.writeFile("b.py", "from a import calc\ncalc()\n")
	assertContains(t, action.Run(t.Context()).Text, "b.py has changed")
	f.assertFileContent("a.py", "def calc():\r\n    pass\r\n")

	assertEqual(t, f.requireSuccess("rename_symbol", "path", "a.py", "name", "calc", "new_name", "total"), "renamed calc to total: 3 occurrences in a.py, b.py")
	f.assertFileContent("a.py", "def total():\r\n    pass\r\n")
	f.assertFileContent("b.py", "from a import total\ntotal()\n")
}

func TestRenameSymbolMovesJavaFile(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"Door.java": "public class Door {}\n"})
	f.requireSuccess("rename_symbol", "path", "Door.java", "name", "Door", "new_name", "Gate")
	assertEqual(t, f.requireSuccess("list_files"), "Gate.java")
	f.assertFileContent("Gate.java", "public class Gate {}\n")
}

// BenchmarkRenameSample renames random definitions, one after another, in the disposable clone that MC_BENCH_REPO
// names, in the files whose path starts with MC_BENCH_PREFIX. The clone's own build and tests then judge the result.
func BenchmarkRenameSample(b *testing.B) {
	if os.Getenv("MC_BENCH_REPO") == "" {
		b.Skip("MC_BENCH_REPO is not set")
	}
	f := workspaceFixture{NewWorkspace(gittest.OpenRepo(b, os.Getenv("MC_BENCH_REPO")), Options{}), b}
	paths, _ := f.repo.ListFiles()
	var symbols [][3]string
	for _, name := range paths {
		if strings.HasPrefix(name, os.Getenv("MC_BENCH_PREFIX")) && syntax.HasGrammar(name) && !filetype.IsTest(name) {
			for _, definition := range syntax.ListSymbols(name, gittest.ReadFile(b, f.repo, name)) {
				if definition.Kind != syntax.KindCall && !strings.HasPrefix(definition.Name, "__") && definition.Name != "constructor" {
					symbols = append(symbols, [3]string{name, definition.GetQualifiedName(), definition.Name})
				}
			}
		}
	}
	order, renamedCount := rand.New(rand.NewPCG(1, 2)).Perm(len(symbols)), 0
	for index := 0; b.Loop(); index++ {
		symbol := symbols[order[index%len(order)]]
		result := f.runCall("rename_symbol", "path", symbol[0], "name", symbol[1], "new_name", symbol[2]+"Zq")
		if fmt.Printf("%s: %.300q\n", symbol[1], result.Text); !result.Failed {
			renamedCount++
		}
	}
	b.ReportMetric(float64(renamedCount), "renamed")
}
