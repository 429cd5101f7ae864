// Package testgen adds tests for uncovered functions. The model samples one test at a time, and Go keeps
// those that pass repeatedly, cover new lines and fail on a mutant of the code.
package testgen

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// maxNeighbourCount limits the test files that are parsed for one source file.
const maxNeighbourCount = 25

// Project finds the test files and the conventions of a work tree. The caller must call Close.
type Project struct {
	paths     []string // sorted
	readText  func(path string) (string, error)
	texts     map[string]string
	files     map[string]*syntax.File
	framework verify.Framework // that the check runs; "" if it is not known
}

// OpenProject lists the files of repo. readText returns the decoded text of a file, or an error if a model must not see it.
func OpenProject(repo *gitops.Repo, readText func(path string) (string, error)) (*Project, error) {
	paths, err := repo.ListFiles()
	paths = slices.DeleteFunc(paths, func(name string) bool { return filetype.IsVendored(name) || filetype.IsFixture(name) })
	slices.Sort(paths)
	return &Project{paths: paths, readText: readText, texts: map[string]string{}, files: map[string]*syntax.File{}}, err
}

// Close frees the syntax trees.
func (p *Project) Close() {
	for _, file := range p.files {
		file.Close()
	}
}

// parseFile returns the cached syntax of a file, which is empty if the file is missing or unreadable.
func (p *Project) parseFile(name string) *syntax.File {
	if p.files[name] == nil {
		p.files[name] = syntax.Parse(name, p.readCachedText(name))
	}
	return p.files[name]
}

// readCachedText returns "" for a missing or unreadable file.
func (p *Project) readCachedText(name string) string {
	if _, isCached := p.texts[name]; !isCached {
		p.texts[name], _ = p.readText(name)
	}
	return p.texts[name]
}

func (p *Project) hasFile(name string) bool {
	_, exists := slices.BinarySearch(p.paths, name)
	return exists
}

// listAncestorFiles returns the files called one of names in directory and its parents, the nearest first.
func (p *Project) listAncestorFiles(directory string, names ...string) (found []string) {
	for ; ; directory = path.Dir(directory) {
		for _, name := range names {
			if p.hasFile(path.Join(directory, name)) {
				found = append(found, path.Join(directory, name))
			}
		}
		if directory == "." {
			return found
		}
	}
}

// getLanguage returns the support for the language of a file, or nil.
func getLanguage(name string) language {
	switch filetype.DetectLanguage(name) {
	case "Go":
		return goLanguage{}
	case "Python":
		return pythonLanguage{}
	case "JavaScript", "TypeScript":
		return scriptLanguage{}
	}
	return nil
}

// FindTestFile returns the conventional test file for the source file at sourcePath. It need not exist.
func (p *Project) FindTestFile(sourcePath string) (*TestFile, error) {
	return p.openTestFile(sourcePath, "")
}

// openTestFile is FindTestFile, except that a testPath that is not empty overrides the convention.
func (p *Project) openTestFile(sourcePath, testPath string) (*TestFile, error) {
	f := &TestFile{project: p, language: getLanguage(sourcePath), source: p.parseFile(sourcePath)}
	if f.language == nil {
		return nil, fmt.Errorf("tests are generated only for Go, Python, JavaScript and TypeScript, not for %s", sourcePath)
	}
	f.neighbours = p.listNeighbours(sourcePath)
	if f.Path = cmp.Or(testPath, f.language.findTestPath(f)); p.hasFile(f.Path) {
		var err error
		if f.Original, err = p.readText(f.Path); err != nil {
			return nil, err
		}
		own := p.parseFile(f.Path)
		f.neighbours = slices.DeleteFunc(f.neighbours, func(file *syntax.File) bool { return file == own })
		if strings.TrimSpace(f.Original) != "" {
			f.neighbours = slices.Insert(f.neighbours, 0, own)
		}
	}
	f.language.detectStyle(f)
	return f, nil
}

// listNeighbours returns the files that have tests in the language of sourcePath. The nearest
// come first, and of those the one that is named after it, then those in the least nested directory.
func (p *Project) listNeighbours(sourcePath string) (neighbours []*syntax.File) {
	sourceLanguage := getLanguage(sourcePath)
	paths := slices.DeleteFunc(slices.Clone(p.paths), func(name string) bool {
		return !filetype.IsTest(name) || getLanguage(name) != sourceLanguage
	})
	ranks := map[string][]int{}
	for _, name := range paths {
		nameRank := 1
		if getModuleStem(name) == getModuleStem(sourcePath) {
			nameRank = 0
		}
		ranks[name] = []int{-countCommonDirectories(name, sourcePath), nameRank, strings.Count(name, "/")}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return slices.Compare(ranks[a], ranks[b]) })
	for _, name := range paths[:min(len(paths), maxNeighbourCount)] {
		if file := p.parseFile(name); len(listTests(file)) > 0 || file.Language != "Python" && scriptHeaderPattern().MatchString(file.Source) { // a helper may define the tests
			neighbours = append(neighbours, file)
		}
	}
	return neighbours
}

func countCommonDirectories(a, b string) (count int) {
	for index := 0; index < min(len(a), len(b)) && a[index] == b[index]; index++ {
		if a[index] == '/' {
			count++
		}
	}
	return count
}

// getModuleStem returns the name that a source file shares with its test file.
func getModuleStem(name string) string {
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	if stem == "__init__" && path.Dir(name) != "." {
		return path.Base(path.Dir(name))
	}
	if filetype.IsTest(name) {
		for _, suffix := range []string{"_test", ".test", ".spec"} {
			stem = strings.TrimSuffix(stem, suffix)
		}
		stem = strings.TrimPrefix(stem, "test_")
	}
	return strings.Trim(stem, "_")
}

// listTests returns the test functions of file.
func listTests(file *syntax.File) (tests []*syntax.Definition) {
	for d := range file.Root.IterateDefinitions() {
		isFunction := d.Kind == syntax.KindFunction && (d.GetScope() == nil || d.GetScope().Kind == syntax.KindType)
		if d.Kind == syntax.KindCall && d.Variant == "test" ||
			isFunction && (file.Language == "Python" && strings.HasPrefix(d.Name, "test") || file.Language == "Go" && strings.HasPrefix(d.Name, "Test") && d.Name != "TestMain") {
			tests = append(tests, d)
		}
	}
	return tests
}

// findTestDirectory returns the directory in which the neighbours' layout puts the tests of the source file.
func (f *TestFile) findTestDirectory() string {
	nearest, sourceDirectory := f.neighbours[0].Path, path.Dir(f.source.Path)
	switch directory := path.Dir(nearest); {
	case path.Base(directory) == "__tests__" && directory != "__tests__":
		return path.Join(sourceDirectory, "__tests__")
	case filetype.IsInTestDirectory(nearest) || directory == ".":
		return directory
	}
	return sourceDirectory
}
