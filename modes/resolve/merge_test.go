package resolve

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var conflictStyles = []string{"--no-diff3", "--diff3", "--zdiff3"}

// parseMerge parses the output of git merge-file for three versions. It returns nil if they merge cleanly.
func parseMerge(t testing.TB, path, style string, versions ...string) *File {
	directory := t.TempDir()
	for i, text := range versions[:3] {
		if err := os.WriteFile(filepath.Join(directory, fmt.Sprint(i)), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("git", "merge-file", "--stdout", style, "1", "0", "2")
	cmd.Dir = directory
	markers, err := cmd.Output()
	if err == nil {
		return nil
	}
	file, err := ParseFile(path, markers, Stages{[]byte(versions[0]), []byte(versions[1]), []byte(versions[2])})
	if err != nil || len(file.Conflicts) == 0 {
		t.Fatalf("found no conflict in %q: %v", markers, err)
	}
	return file
}

func TestMergeWithoutModel(t *testing.T) {
	const unresolved = "unresolved"
	longBody := "\tif a {\n\t\tb()\n\t}\n\tc()\n\td()\n\te()\n"
	goFunction := func(name string) string {
		return "\nfunc " + name + "() {\n" + longBody + "\tprint(\"" + name + "\")\n}\n"
	}
	javaTest := func(name string) string {
		return "  @Test\n  void " + name + "() {\n    run(\"" + name + "\");\n  }\n\n"
	}
	// Each of the four versions (base, ours, theirs, expected) replaces %s in the template.
	for name, test := range map[string][6]string{
		"sorted imports":              {"a.go", "package a\n\nimport (\n\t\"fmt\"\n%s\t\"time\"\n)\n", "", "\t\"sort\"\n", "\t\"os\"\n", "\t\"os\"\n\t\"sort\"\n"},
		"import groups":               {"a.go", "package a\n\nimport (\n\t\"fmt\"\n%s)\n", "", "\n\t\"a.io/b\"\n", "\t\"os\"\n", "\t\"os\"\n\n\t\"a.io/b\"\n"},
		"removed and added import":    {"a.py", "import a\n%simport z\n", "import m\n", "", "import m\nimport n\n", "import n\n"},
		"future import":               {"a.py", "%sx = 1\n", "", "import os\n\n", "from __future__ import annotations\n\n", "from __future__ import annotations\n\nimport os\n\n"},
		"imported names":              {"a.py", "%s\nx = 1\n", "from m import a, z\n", "from m import a, c, z\n", "from m import a, b, z\n", "from m import a, b, c, z\n"},
		"names in braces":             {"a.ts", "%s\nlet x\n", "import { b } from 'm'\n", "import { b, z } from 'm'\n", "import { b, a } from 'm'\n", "import { b, z, a } from 'm'\n"},
		"one name from two places":    {"a.py", "%sx = 1\n", "", "from a import load\n", "from b import load\n", unresolved},
		"functions, split by git":     {"a.go", "package a\n%s", "", goFunction("f"), goFunction("g"), goFunction("f") + goFunction("g")},
		"annotated methods":           {"A.java", "class A {\n%s" + javaTest("z") + "}\n", "", javaTest("f"), javaTest("g"), javaTest("f") + javaTest("g")},
		"same function name":          {"a.py", "x = 1\n%s", "", "def f():\n    return 1\n", "def f():\n    return 2\n", unresolved},
		"same enum value":             {"a.rs", "enum E {\n    A = 1,\n%s}\n", "", "    B = 2,\n", "    C = 2,\n", unresolved},
		"statements":                  {"a.py", "def f():\n    a()\n%s    z()\n", "", "    b()\n", "    c()\n", unresolved},
		"last JSON entries":           {"a.json", "{\n%s}\n", " \"z\": 1\n", " \"z\": 1,\n \"b\": 2\n", " \"z\": 1,\n \"a\": 3\n", " \"z\": 1,\n \"b\": 2,\n \"a\": 3\n"},
		"adjacent values":             {"a.toml", "[d]\n%s", "a = 1\nb = 7\n", "a = 2\nb = 7\n", "a = 1\nb = 8\n", "a = 2\nb = 8\n"},
		"same key":                    {"a.json", "{\n%s \"z\": 1\n}\n", "", " \"a\": 1,\n", " \"a\": 2,\n", unresolved},
		"same entry renamed":          {"a.py", "x = [\n%s]\n", "    'a',\n", "    'b',\n", "    'c',\n", unresolved},
		"one-line file":               {"VERSION", "%s", "1.0\n", "1.1\n", "2.0\n", unresolved},
		"added one-line file":         {"VERSION", "%s", "", "1.1\n", "2.0\n", unresolved},
		"arguments":                   {"a.py", "%s", "f(a)\n", "f(a, b)\n", "f(a, c)\n", unresolved},
		"table rows":                  {"a.go", "package a\n\nvar x = []T{\n%s}\n", "", "\t{\n\t\tA: 1,\n\t},\n", "\t{\n\t\tA: 2,\n\t},\n", "\t{\n\t\tA: 1,\n\t},\n\t{\n\t\tA: 2,\n\t},\n"},
		"bullets under a heading":     {"a.rst", "Changes\n=======\n%s", "", "- New\n  option.\n", "- A fix.\n", "- New\n  option.\n- A fix.\n"},
		"checksums":                   {"go.sum", "a v1.0 h1:x\n%s", "", "c v1.0 h1:y\nc v1.0/go.mod h1:z\n", "b v1.0 h1:w\n", "b v1.0 h1:w\nc v1.0 h1:y\nc v1.0/go.mod h1:z\n"},
		"contained change":            {"a.c", "void f() {\n%s}\n", "g(a, b);\n", "g(x, b);\n", "g(x, y);\n", "g(x, y);\n"},
		"separator in a side":         {"a.rst", "top\n%s", "the old\n", "Changes\n=======\nthe new\n", "the new\n", "Changes\n=======\nthe new\n"},
		"later version":               {"a.json", "{\n%s \"z\": 1\n}\n", " \"a\": \"^1.9.0\",\n", " \"a\": \"^1.9.3\",\n", " \"a\": \"^1.10.0\",\n", " \"a\": \"^1.10.0\",\n"},
		"later pre-release":           {"a.py", "%s", "__version__ = '1.0'\n", "__version__ = '2.0.dev0'\n", "__version__ = '1.0.1'\n", "__version__ = '2.0.dev0'\n"},
		"two pre-releases":            {"a.py", "%s", "v = '1.0.0'\n", "v = '2.0.0-rc.1'\n", "v = '2.0.0-beta.2'\n", unresolved},
		"lowered version":             {"a.txt", "%s", "a==2.0.0\n", "a==1.9.0\n", "a==2.1.0\n", unresolved},
		"versions in both directions": {"a.txt", "%s", "1.0.0 to 1.0.0\n", "1.1.0 to 1.3.0\n", "1.2.0 to 1.2.0\n", unresolved},
		"version and other text":      {"a.txt", "%s", "a 1.0.0\n", "b 1.1.0\n", "a 1.2.0\n", unresolved},
		"fraction":                    {"a.py", "%s", "delay = 1.0\n", "delay = 1.5\n", "delay = 2.0\n", unresolved},
		"IP address":                  {"a.py", "%s", "host = '10.0.0.1'\n", "host = '10.0.0.2'\n", "host = '10.0.0.3'\n", unresolved},
		"version in a lock file":      {"yarn.lock", "%s", "version 1.0.0\n", "version 1.1.0\n", "version 1.2.0\n", unresolved},
		"changed entries in code":     {"a.py", "x = {\n%s}\n", "    'a': 1,\n    'b': 7,\n", "    'a': 2,\n    'b': 7,\n", "    'a': 1,\n    'b': 8,\n", unresolved},
		"deleted and changed":         {"a.py", "x = 1\n%s", "y = 1\n", "", "y = 2\n", unresolved},
	} {
		for _, style := range conflictStyles {
			t.Run(name+style, func(t *testing.T) {
				var versions []string
				for _, text := range test[2:] {
					versions = append(versions, strings.Replace(test[1], "%s", text, 1))
				}
				file := parseMerge(t, test[0], style, versions...)
				if test[5] == unresolved {
					versions[3] = string(file.RenderContent())
				}
				if file.MergeWithoutModel(); string(file.RenderContent()) != versions[3] {
					t.Errorf("the result is\n%s\nexpected\n%s", file.RenderContent(), versions[3])
				}
			})
		}
	}
}

// Choosing one side for every conflict must give what git gives for that side, whatever the style and the content.
func TestConflictsMatchGit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := []string{"}\n", "\n", "=======\n", "> quote\n", "a\n", "b\n"}
	mutateLines := func(lines []string, editCount int) []string {
		lines = slices.Clone(lines)
		for range editCount {
			index := random.IntN(len(lines) + 1)
			line := fmt.Sprintf("line %d\n", random.IntN(30))
			if random.IntN(3) == 0 {
				line = vocabulary[random.IntN(len(vocabulary))]
			}
			lines = slices.Replace(lines, index, min(index+random.IntN(2), len(lines)), line)
		}
		return lines
	}
	for i := range 90 {
		base := mutateLines(nil, 25)
		versions := []string{joinItems(base), joinItems(mutateLines(base, 5)), joinItems(mutateLines(base, 5))}
		file := parseMerge(t, "a.txt", conflictStyles[i%3], versions...)
		if file == nil {
			continue
		}
		var expected []edit
		for _, c := range file.Conflicts {
			if c.IsEdited() {
				t.Fatalf("the hunk at line %d was not read:\n%s", c.Line, file.RenderContent())
			}
			for _, h := range c.hunks {
				end := h.start + 1 + h.ours.end - h.ours.start
				if marker := file.lines[end]; !strings.HasPrefix(marker, "|||||||") && marker != "=======\n" {
					t.Fatalf("ours ends at %q", marker)
				}
				expected = append(expected, edit{h.span, file.lines[h.start+1 : end]})
			}
			c.Resolution = &Resolution{Lines: c.Ours}
		}
		if actual := string(file.RenderContent()); actual != joinItems(applyEdits(file.lines, span{0, len(file.lines)}, expected)) || strings.Contains(actual, "<<<") {
			t.Fatalf("taking ours in\n%s\ngave\n%s", joinItems(file.lines), actual)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add("a\n<<<<<<< x\nb,\n=======\nc,\n>>>>>>> y\nz\n", "a\nz\n", "a\nb,\nz\n", "a\nc,\nz\n")
	f.Add("\uFEFF<< x\r\nb\r\n|| b\r\n==\r\nc\r\n>> y\r\n", "", "b", "c")
	f.Fuzz(func(t *testing.T, content, base, ours, theirs string) {
		baseLines, oursLines := splitLines(base), splitLines(ours)
		if actual := joinItems(applyEdits(baseLines, span{0, len(baseLines)}, computeEdits(baseLines, oursLines))); actual != ours {
			t.Fatalf("the edits of %q give %q, expected %q", base, actual, ours)
		}
		file, err := ParseFile("a.py", []byte(content), Stages{[]byte(base), []byte(ours), []byte(theirs)})
		if err != nil {
			return
		}
		if string(file.RenderContent()) != content {
			t.Fatalf("Render changed %q to %q", content, file.RenderContent())
		}
		file.MergeWithoutModel()
		file.RenderContent()
	})
}
