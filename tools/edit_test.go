package tools

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

const petsSource = "class Cat:\n    def nap(self):\n        return 1\n\n\nclass Dog:\n    def bark(self):\n        return 'meow'\n\n    def sit(self):\n        return 2\n"

func TestMergeShowsUnseenDefinitionBeforeReplacingIt(t *testing.T) {
	var source strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&source, "def step%d(row):\n    return row + %d\n\n\n", i, i)
	}
	source.WriteString("def clamp(row):\n    return row[:80]\n")
	for name, arguments := range map[string][]string{"merge": {"code"}, "append": {"old_text", "", "new_text"}} {
		f := newWorkspaceFixture(t, fileContents{"pipeline.py": source.String()})
		f.requireSuccess("read_file", "path", "pipeline.py")
		arguments = append(arguments, "def clamp(n):\n    return min(n, 1)\n", "path", "pipeline.py")
		f.assertFailure("def clamp(row):\n    return row[:80]", "edit_file", arguments...)
		f.assertFileContent("pipeline.py", source.String())
		if name == "merge" {
			assertEqual(t, f.requireSuccess("edit_file", arguments...), "edited pipeline.py: replaced clamp")
		}
	}
}

func TestVisibleLinesFollowEditsAndResumedSessions(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"pets.py": petsSource})
	f.RecordVisibleLines("pets.py", 7, 8)
	f.requireSuccess("edit_file", "path", "pets.py", "old_text", "class Cat:", "new_text", "A = 1\nB = 2\nC = 3\nclass Cat:")
	assertEqual(t, f.requireSuccess("edit_file", "path", "pets.py", "code", "def bark(self):\n    return 'woof'\n"), "edited pets.py: replaced Dog.bark")
	f.requireSuccess("edit_file", "path", "pets.py", "code", "def bark(self):\n    return 'wuff'\n")
	f.assertFailure("already defined", "edit_file", "path", "pets.py", "code", "def sit(self):\n    return 3\n")

	f.ClearReadState()
	f.RestoreReadState([]event.Event{{Kind: event.KindPrompt, Context: "pets.py:\n    def nap(self):\n        return 1\n"}})
	f.requireSuccess("edit_file", "path", "pets.py", "code", "def nap(self):\n    return 4\n")
	f.assertFailure("already defined", "edit_file", "path", "pets.py", "code", "def bark(self):\n    return 5\n")
}

func TestDeleteFileRemovesOnlyTheSymbol(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"pets.py": petsSource, "a.go": "package a\n\nimport \"os\"\n\nfunc keep() {}\n\n// quit exits.\nfunc quit() { os.Exit(1) }\n"})
	f.assertFailure("symbol is empty", "delete_file", "path", "pets.py", "symbol", "")
	f.assertFailure("does not define", "delete_file", "path", "pets.py", "symbol", "Cat.bark")
	f.requireSuccess("delete_file", "path", "pets.py", "symbol", "Dog.bark")
	f.assertFileContent("pets.py", strings.Replace(petsSource, "    def bark(self):\n        return 'meow'\n\n", "", 1))
	f.requireSuccess("delete_file", "path", "a.go", "symbol", "quit")
	f.assertFileContent("a.go", "package a\n\nfunc keep() {}\n")
}

func TestReplaceAllReplacesEveryMatch(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.txt": "x = 1\r\ny\nx = 1\r\n"})
	f.assertFailure("set replace_all", "edit_file", "path", "a.txt", "old_text", "x = 1", "new_text", "x = 2")
	action, err := f.planJSONCall("edit_file", `{"path":"a.txt","old_text":"x = 1","new_text":"x = 2","replace_all":true}`)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, action.Run(t.Context()).Text, "replaced 2 matches in a.txt")
	f.assertFileContent("a.txt", "x = 2\r\ny\nx = 2\r\n")
}

func TestWriteFileKeepsDefinitionsThatTheTaskDoesNotName(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"pets.py": petsSource})
	f.requireSuccess("read_file", "path", "pets.py")
	f.assertFailure("omits Cat, Dog.sit,", "write_file", "path", "pets.py", "content", "class Dog:\n    def bark(self):\n        return 'woof'\n")
	f.requireSuccess("write_file", "path", "pets.py", "content", strings.Replace(petsSource, "sit", "rest", 1))
	f.BeginTurn("删除Cat类")
	f.requireSuccess("write_file", "path", "pets.py", "content", petsSource[strings.Index(petsSource, "class Dog"):])
}

func TestUnintendedContentIsRejected(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"routes.js": "route(1);\n", "报表/2026年Q1.csv": "a\n", "été.txt": "a\n", "ci.yml": "a: 1\n"})
	f.assertFailure("escaped twice", "write_file", "path", "compose.yaml", "content", `services:\n  web:\n    image: \"nginx\"\n`)
	f.assertFailure("escaped twice", "edit_file", "path", "ci.yml", "old_text", "a: 1", "new_text", `a: 1\nb: 2`)
	f.assertFailure("escaped twice", "edit_file", "path", "routes.js", "old_text", "route(1);", "new_text", `route(1);\nroute(2);`)
	for name, content := range (fileContents{"one.py": `print("a\nb", 'c\n')`, "one.tex": "\\noindent a\n", "__init__.py": ""}) {
		f.requireSuccess("write_file", "path", name, "content", content)
		f.assertFileContent(name, content)
	}
	f.requireSuccess("edit_file", "path", "one.py", "old_text", "b", "new_text", `b\nd`)

	f.assertFailure("exact path 报表/2026年Q1.csv", "write_file", "path", "报表/2026 年 Q1.csv", "content", "b\n")
	f.assertFailure("exact path 报表/new.csv", "edit_file", "path", "报 表/new.csv", "code", "b\n")

	f.requireSuccess("read_file", "path", "routes.js")
	for _, marker := range []string{"[lines 1-1 of 9; for more, read_file with offset 2]", "[lines 1-1 of 9]", "route(2)... [line cut]"} {
		f.assertFailure("not part of the file", "write_file", "path", "routes.js", "content", "route(1);\n"+marker)
		f.assertFailure("not part of the file", "edit_file", "path", "routes.js", "old_text", "route(1);", "new_text", "route(1);\n"+marker)
	}
	f.assertFailure("not part of the file", "edit_file", "path", "routes.js", "code", "route(1);\n[lines 1-1 of 9; for more, read_file with offset 2]")
	f.assertFailure("content is empty", "write_file", "path", "routes.js", "content", "")
	f.assertFileContent("routes.js", "route(1);\n")
	f.requireSuccess("write_file", "path", "routes.js", "content", "")
	f.assertFileContent("routes.js", "")
}

func TestMergeIgnoresCopiedRangeHeaders(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"pets.py": petsSource})
	f.requireSuccess("read_file", "path", "pets.py")
	code := "[lines 6-6 of 99]\nclass Dog:\n[lines 7-9 of 99]\n    def bark(self):\n        return 'woof'\n"
	assertEqual(t, f.requireSuccess("edit_file", "path", "pets.py", "code", code), "edited pets.py: replaced Dog.bark")
}

func TestMergeRejectsCarriageReturnLineEndings(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.py": "# pets\rdef bark():\r    return 1\r"})
	f.assertFailure("lone CR", "edit_file", "path", "a.py", "code", "def bark():\n    return 2\n")
}

func TestReadOnlyFileIsNotChanged(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.py": "def run():\n    pass\n"})
	if err := os.Chmod(f.repo.GetAbsolutePath("a.py"), 0o444); err != nil {
		t.Fatal(err)
	}
	f.requireSuccess("read_file", "path", "a.py")
	f.assertFailure("read-only", "write_file", "path", "a.py", "content", "def run():\n    return 1\n")
	f.assertFailure("read-only", "edit_file", "path", "a.py", "old_text", "pass", "new_text", "return 1")
	f.assertFailure("read-only", "edit_file", "path", "a.py", "code", "def run():\n    return 1\n")
	f.assertFailure("read-only", "delete_file", "path", "a.py")
}

func TestUndeclaredEncodingAcceptsOnlyASCIIEdits(t *testing.T) {
	const gbkComment = "; \xd6\xf7\xb2\xcb\xb5\xa5\n"
	f := newWorkspaceFixture(t, fileContents{"menu.txt": "caf\xe9\ntea\n", "menu.ini": gbkComment + "title=Start\n", "twins.ini": "; \xe9\na=1\n; \xe8\nb=2\n"})
	f.assertFailure("would mix encodings", "edit_file", "path", "menu.txt", "old_text", "tea", "new_text", "thé")
	f.assertFailure("would mix encodings", "edit_file", "path", "menu.ini", "old_text", "Start", "new_text", "开始")
	f.assertFailure("not UTF-8", "edit_file", "path", "twins.ini", "old_text", "; \uFFFD\na=1\n", "new_text", "")
	f.requireSuccess("edit_file", "path", "menu.ini", "old_text", "Start", "new_text", "Go")
	f.assertFileContent("menu.ini", gbkComment+"title=Go\n")
}

func TestAttributesDetermineEncodingAndLineEndings(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{".gitattributes": "*.bat eol=crlf\n*.sh eol=lf\n*.txt working-tree-encoding=ISO-8859-1\n*.ini working-tree-encoding=GBK\n" +
		"*.rc working-tree-encoding=UTF-16LE eol=crlf\n*.ps1 working-tree-encoding=UTF-16\n*.csv working-tree-encoding=CP1252\n*.dat working-tree-encoding=UTF-32\n"})
	for _, c := range []struct{ name, content, expected string }{
		{"a.bat", "a\nb\n", "a\r\nb\r\n"}, {"a.sh", "a\r\nb\r\n", "a\nb\n"}, {"a.txt", "café\ntea\n", "caf\xe9\ntea\n"}, {"a.ini", "title=Start\n", "title=Start\n"},
		{"a.rc", "a\n", "a\x00\r\x00\n\x00"}, {"a.ps1", "a\n", "\xff\xfea\x00\n\x00"}, {"a.csv", "€\n", "\x80\n"},
	} {
		f.requireSuccess("write_file", "path", c.name, "content", c.content)
		f.assertFileContent(c.name, c.expected)
	}
	for _, c := range []struct{ name, oldText, newText, expected string }{
		{"a.txt", "café\ntea", "café\nthé", "caf\xe9\nth\xe9\n"}, {"a.ini", "Start", "开始", "title=\xbf\xaa\xca\xbc\n"},
		{"a.rc", "a", "b\nc", "b\x00\r\x00\n\x00c\x00\r\x00\n\x00"}, {"a.ps1", "a", "b", "\xff\xfeb\x00\n\x00"},
	} {
		f.requireSuccess("edit_file", "path", c.name, "old_text", c.oldText, "new_text", c.newText)
		f.assertFileContent(c.name, c.expected)
	}
	f.assertFailure("lacks a character", "edit_file", "path", "a.txt", "old_text", "thé", "new_text", "茶")
	f.assertFailure("not supported", "write_file", "path", "a.dat", "content", "a\n")
}

func TestNotebookEditChangesOnlyTheCellSource(t *testing.T) {
	const notebook = `{
 "cells": [
  {
   "cell_type": "code",
   "outputs": [{"text": ["epochs = 3"]}],
   "source": [
    "epochs = 3"
   ]
  },
  {"cell_type": "code", "source": "def run():\n    return 1"}
 ],
 "nbformat": 4
}
`
	f := newWorkspaceFixture(t, fileContents{"train.ipynb": notebook})
	f.requireSuccess("edit_file", "path", "train.ipynb", "old_text", "epochs = 3", "new_text", "epochs = 5\nname = \"<é>\"")
	f.requireSuccess("read_file", "path", "train.ipynb")
	f.requireSuccess("edit_file", "path", "train.ipynb", "code", "# %% cell 2 [code]\ndef run():\n    return 2\n")
	expected := strings.NewReplacer(`    "epochs = 3"`, `    "epochs = 5\n",`+"\n"+`    "name = \"<é>\""`, "return 1", "return 2").Replace(notebook)
	f.assertFileContent("train.ipynb", expected)
	if !json.Valid([]byte(expected)) {
		t.Error("the notebook is not valid JSON")
	}
	f.assertFailure("not found", "edit_file", "path", "train.ipynb", "old_text", `"nbformat": 4`, "new_text", "nbformat")
	f.assertFailure("would be lost", "write_file", "path", "train.ipynb", "content", "epochs = 1\n")
}

func TestOnlyNewSyntaxErrorsAreReported(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"app.json": `{"a": 1}`, "old.py": "x = 1\ndef f(:\n    pass\n", "grid.js": "const cell = 1;\n"})
	f.BeginTurn("")
	assertEqual(t, f.requireSuccess("edit_file", "path", "old.py", "old_text", "x = 1", "new_text", "x = 2\ny = 3"), "edited old.py at line 1")
	assertEqual(t, f.requireSuccess("edit_file", "path", "grid.js", "old_text", "1", "new_text", "size.default / (cols / 2)"), "edited grid.js at line 1")
	assertContains(t, f.requireSuccess("edit_file", "path", "app.json", "old_text", "1", "new_text", `1 "b": 2`), "now has a syntax error")
	assertContains(t, f.requireSuccess("edit_file", "path", "app.json", "old_text", "2", "new_text", "3"), "still has a syntax error")
	f.requireSuccess("move_file", "from", "app.json", "to", "moved.json")
	if found := f.ListNewSyntaxErrors(); len(found) != 1 || found[0].Path != "moved.json" {
		t.Errorf("ListNewSyntaxErrors() = %v, expected one error in moved.json", found)
	}
	f.requireSuccess("edit_file", "path", "moved.json", "old_text", "1", "new_text", "1,")
	if found := f.ListNewSyntaxErrors(); found != nil {
		t.Errorf("ListNewSyntaxErrors() = %v after the fix", found)
	}
}

func TestGoEditIsFormattedAndImportsAreFixed(t *testing.T) {
	const source = "package a\n\nimport (\n\t\"bytes\"\n)\n\nfunc parse(s string) int {\n\tn := bytes.MinRead\n\treturn n\n}\n"
	unformatted := strings.Replace(source, "return n", "return  n", 1)
	f := newWorkspaceFixture(t, fileContents{"a.go": source, "b/b.go": unformatted, "c.go": "package a\n\nimport \"example.com/log\"\n\nvar _ = log.Level\n"})
	for _, name := range []string{"a.go", "b/b.go"} {
		f.requireSuccess("edit_file", "path", name, "old_text", "n := bytes.MinRead", "new_text", "n,_:=strconv.Atoi(s)")
	}
	f.assertFileContent("a.go", "package a\n\nimport (\n\t\"strconv\"\n)\n\nfunc parse(s string) int {\n\tn, _ := strconv.Atoi(s)\n\treturn n\n}\n")
	f.assertFileContent("b/b.go", "package a\n\nimport (\n\t\"strconv\"\n)\n\nfunc parse(s string) int {\n\tn,_:=strconv.Atoi(s)\n\treturn  n\n}\n")
	f.requireSuccess("write_file", "path", "d.go", "content", "package a\nvar level=log.Level\n")
	f.assertFileContent("d.go", "package a\n\nimport \"example.com/log\"\n\nvar level = log.Level\n")
}

func TestProjectFormatterRequiresApprovalAndFormattedFile(t *testing.T) {
	for _, isApproved := range []bool{true, false} {
		f := newWorkspaceFixture(t, fileContents{"web/.prettierrc": "{}", "web/a.js": "a = 1;\r\n", "web/b.js": "b  =  1;\n", "c.js": "c = 1;\n"})
		f.writeFile("node_modules/.bin/prettier", "#!/bin/sh\necho warning >&2\ntr -s ' '\n")
		if err := os.Chmod(f.repo.GetAbsolutePath("node_modules/.bin/prettier"), 0o755); err != nil {
			t.Fatal(err)
		}
		requestCount := 0
		f.RequestApproval = func(request ApprovalRequest) Approval {
			requestCount++
			assertEqual(t, request.Detail, "node_modules/.bin/prettier")
			return Approval{IsApproved: isApproved}
		}
		for _, name := range []string{"web/a.js", "web/b.js", "c.js"} {
			f.requireSuccess("edit_file", "path", name, "old_text", "1", "new_text", "1  +  2")
		}
		f.assertFileContent("web/a.js", map[bool]string{true: "a = 1 + 2;\r\n", false: "a = 1  +  2;\r\n"}[isApproved])
		f.assertFileContent("web/b.js", "b  =  1  +  2;\n")
		f.assertFileContent("c.js", "c = 1  +  2;\n")
		if requestCount != 1 {
			t.Errorf("approval was requested %d times, expected once", requestCount)
		}
	}
}

func TestFormatterCannotWriteToWorkTree(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"ruff.toml": "", "a.py": "a = 1\n"})
	f.options.Sandbox, f.options.Allowlist = true, []string{".venv/bin/ruff format"}
	if err := f.CheckSandboxSupport(); err != nil {
		gittest.SkipOutsideCI(t, err.Error())
	}
	f.writeFile(".venv/bin/ruff", "#!/bin/sh\necho changed > ruff.toml\ntr -s ' '\n")
	if err := os.Chmod(f.repo.GetAbsolutePath(".venv/bin/ruff"), 0o755); err != nil {
		t.Fatal(err)
	}
	f.requireSuccess("edit_file", "path", "a.py", "old_text", "1", "new_text", "  2")
	f.assertFileContent("a.py", "a = 2\n")
	f.assertFileContent("ruff.toml", "")
}
