package testgen

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"miniclaude/tools/syntax"
)

func newMemoryProject(t *testing.T, texts map[string]string) *Project {
	project := &Project{paths: slices.Sorted(maps.Keys(texts)), texts: map[string]string{}, files: map[string]*syntax.File{}, readText: func(name string) (string, error) {
		if text, exists := texts[name]; exists {
			return text, nil
		}
		return "", fs.ErrNotExist
	}}
	t.Cleanup(project.Close)
	return project
}

// Each directory of the archive is a project. Its file "reply" has a source path, a function
// and a model's reply, and "expected/PATH" has the test file after the insertion.
func TestInsertTest(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/insertions.txtar")
	if err != nil {
		t.Fatal(err)
	}
	projects := map[string]map[string]string{}
	for _, file := range archive.Files {
		name, relativePath, _ := strings.Cut(file.Name, "/")
		if projects[name] == nil {
			projects[name] = map[string]string{}
		}
		projects[name][relativePath] = string(file.Data)
	}
	for name, texts := range projects {
		t.Run(name, func(t *testing.T) {
			sources := maps.Clone(texts)
			maps.DeleteFunc(sources, func(name, _ string) bool { return strings.HasPrefix(name, "expected/") })
			firstLine, reply, _ := strings.Cut(texts["reply"], "\n")
			sourcePath, symbol, _ := strings.Cut(firstLine, " ")
			file, err := newMemoryProject(t, sources).FindTestFile(sourcePath)
			if err != nil {
				t.Fatal(err)
			}
			function := file.source.FindSymbol(symbol)[0]
			test, err := file.ParseTest(function, reply)
			if err != nil || !file.CanCall(function) {
				t.Fatalf("the function is not callable, or the reply is rejected: %v", err)
			}
			inserted := file.InsertTest(file.Original, test)
			if expected := texts["expected/"+file.Path]; inserted.Text != expected {
				t.Fatalf("%s is:\n%s\nexpected:\n%s", file.Path, inserted.Text, expected)
			}
			firstBodyLine, _, _ := strings.Cut(strings.TrimSpace(test.Body), "\n")
			if actual := strings.Split(inserted.Text, "\n")[inserted.FirstBodyLine-1]; strings.TrimSpace(actual) != firstBodyLine {
				t.Errorf("FirstBodyLine is %q, expected %q", actual, firstBodyLine)
			}
		})
	}
}
