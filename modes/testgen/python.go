package testgen

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/refactor"
	"miniclaude/tools/syntax"
)

type pythonLanguage struct{}

var (
	pythonHeaderPattern = lazyregexp.Compile(`(?m)^[ \t]*(?:async )?def (test\w*)\(`)
	baseClassPattern    = lazyregexp.Compile(`\(((?:unittest\.)?TestCase)\)`)
	wordBoundaryPattern = lazyregexp.Compile(`([a-z0-9])([A-Z])`)
	firstBlockPattern   = lazyregexp.Compile(`\n\n(def|class) `)

	pytestFixtures = strings.Fields("tmp_path tmpdir monkeypatch capsys capfd caplog recwarn")
	// standardImports are the names that tests use without an import, by module. refactor.FixImports adds the modules themselves.
	standardImports = map[string]string{
		"unittest": "TestCase mock", "unittest.mock": "patch Mock MagicMock", "pathlib": "Path", "io": "StringIO BytesIO", "decimal": "Decimal",
		"fractions": "Fraction", "collections": "Counter OrderedDict defaultdict deque namedtuple", "functools": "partial reduce",
	}
)

func (pythonLanguage) getHeaderPattern() *regexp.Regexp { return pythonHeaderPattern() }

func (pythonLanguage) findTestPath(f *TestFile) string {
	stem := getModuleStem(f.source.Path)
	switch {
	case len(f.neighbours) == 0 && path.Dir(f.source.Path) == ".":
		return "test_" + stem + ".py"
	case len(f.neighbours) == 0:
		return path.Join(f.findPythonRoot(), "tests", "test_"+stem+".py")
	case getModuleStem(f.neighbours[0].Path) == stem:
		return f.neighbours[0].Path
	case strings.HasSuffix(f.neighbours[0].Path, "_test.py"):
		return path.Join(f.findTestDirectory(), stem+"_test.py")
	}
	return path.Join(f.findTestDirectory(), "test_"+stem+".py")
}

func (f *TestFile) findPythonRoot() string {
	return path.Dir(cmp.Or(f.project.listAncestorFiles(path.Dir(f.source.Path), "pyproject.toml", "setup.py", "setup.cfg")...))
}

// detectStyle chooses unittest in a project without tests, since both runners run it, unless a manifest names pytest.
func (pythonLanguage) detectStyle(f *TestFile) {
	f.style = testStyle{indentUnit: f.detectIndentUnit("    "), framework: verify.Unittest, baseClass: "unittest.TestCase", classPrefix: "Test"}
	if len(f.neighbours) == 0 {
		for _, name := range f.project.listAncestorFiles(path.Dir(f.source.Path), "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt", "requirements-dev.txt") {
			if strings.Contains(f.project.readCachedText(name), "pytest") {
				f.style.framework = verify.Pytest
			}
		}
	}
	for _, file := range f.neighbours {
		if tests := listTests(file); len(tests) > 0 {
			if class := tests[0].GetScope(); class == nil || !strings.Contains(class.GetSignature(), "(") {
				f.style.framework = verify.Pytest
			} else if !strings.HasPrefix(class.Name, "Test") {
				f.style.classPrefix, f.style.classSuffix = "", class.Name[max(strings.LastIndex(class.Name, "Test"), 0):]
			}
			if match := baseClassPattern().FindStringSubmatch(file.Source); match != nil {
				f.style.baseClass = match[1]
			}
			break
		}
	}
	f.style.hasContainer = f.style.framework == verify.Unittest || f.project.framework == verify.Unittest
}

func (pythonLanguage) canCall(_ *TestFile, function *syntax.Definition) bool {
	return function.Variant != "overload"
}

func (pythonLanguage) getNames(f *TestFile, function *syntax.Definition) (name, container string) {
	owner, name := getOwnerName(function), strings.Trim(function.Name, "_")
	if f.style.hasContainer {
		return "test_" + name, f.style.classPrefix + convertToPascalCase(cmp.Or(owner, name)) + f.style.classSuffix
	}
	return "test_" + strings.TrimLeft(strings.ToLower(wordBoundaryPattern().ReplaceAllString(owner, "${1}_$2"))+"_"+name, "_"), ""
}

// formatTest derives the parameters from the body: self, or the fixtures that it uses.
func (pythonLanguage) formatTest(f *TestFile, test Test) (testLines, containerLines [2]string) {
	parameters, keyword := []string{"self"}, "def "
	if !f.style.hasContainer {
		fixtures := f.listFixtures()
		parameters = slices.DeleteFunc(listFreeNames(f.Path, "def _():\n"+test.Body), func(name string) bool { return !slices.Contains(fixtures, name) })
	}
	if slices.ContainsFunc(splitStatements(test.Body), func(statement string) bool {
		return containsWord(statement, "await") && !strings.Contains(statement, "async def")
	}) {
		keyword = "async def "
	}
	baseClass := f.style.baseClass
	if keyword != "def " {
		baseClass = "unittest.IsolatedAsyncioTestCase"
	}
	return [2]string{keyword + test.Name + "(" + strings.Join(parameters, ", ") + "):"}, [2]string{"class " + test.Container + "(" + baseClass + "):"}
}

func (f *TestFile) listFixtures() []string {
	fixtures := slices.Clone(pytestFixtures)
	for _, name := range append(f.project.listAncestorFiles(path.Dir(f.Path), "conftest.py"), f.Path) {
		file := f.project.parseFile(name)
		for _, d := range file.Root.Members {
			if len(d.Decorators) > 0 && strings.Contains(file.GetText(d.Decorators[0]), "fixture") {
				fixtures = append(fixtures, d.Name)
			}
		}
	}
	return fixtures
}

func (pythonLanguage) getDefaultExample(f *TestFile) Test {
	if f.style.hasContainer {
		return Test{Name: "test_abs", Container: "TestAbs", Body: "    self.assertEqual(abs(-2), 2)\n"}
	}
	return Test{Name: "test_abs", Body: "    assert abs(-2) == 2\n"}
}

// getPythonModule returns the name by which the test file imports the source file.
func (f *TestFile) getPythonModule() string {
	root := path.Dir(f.source.Path)
	for root != "." && f.project.hasFile(path.Join(root, "__init__.py")) {
		root = path.Dir(root)
	}
	toModule := func(directory string) string {
		relative := strings.TrimPrefix(strings.TrimSuffix(f.source.Path, ".py"), directory+"/")
		return strings.ReplaceAll(strings.TrimSuffix(relative, "/__init__"), "/", ".")
	}
	short, full := toModule(root), toModule(f.findPythonRoot())
	fullPackage, _, _ := strings.Cut(full, ".")
	for _, file := range f.neighbours {
		if slices.ContainsFunc(file.Root.ListImports(), func(d *syntax.Definition) bool { return strings.HasPrefix(d.Name+".", fullPackage+".") }) {
			return full
		}
	}
	isInstalled := f.project.listAncestorFiles(root, "pyproject.toml", "setup.py", "setup.cfg") != nil && root != path.Dir(f.source.Path)
	if len(f.neighbours) > 0 || isInstalled || root == path.Dir(f.Path) {
		return short
	}
	return full // python -m puts the current directory on the path
}

func newPythonImport(module, clause string) importSpec {
	return importSpec{module, clause, true, "from " + module + " import " + clause}
}

// findPythonImport returns the import by which file binds name. Relative imports are resolved against filePackage, or else skipped.
func findPythonImport(file *syntax.File, name, filePackage string) importSpec {
	for _, d := range file.Root.ListImports() {
		for _, binding := range d.Members {
			module := d.Name
			if relative := strings.TrimLeft(module, "."); relative != module && filePackage != "" {
				directory := path.Join(strings.ReplaceAll(filePackage, ".", "/"), strings.Repeat("../", len(module)-len(relative)-1), relative)
				module = strings.ReplaceAll(directory, "/", ".")
			}
			switch {
			case !strings.HasPrefix(binding.Name+".", name+".") || strings.HasPrefix(module, "."):
			case strings.HasPrefix(d.GetText(), "from "):
				return newPythonImport(module, binding.GetText())
			default:
				return importSpec{statement: "import " + binding.GetText()}
			}
		}
	}
	return importSpec{}
}

// resolvePythonName prefers the source file's definitions, then the neighbours' imports, then the source file's.
func (f *TestFile) resolvePythonName(name string) importSpec {
	module := f.getPythonModule()
	if slices.ContainsFunc(f.source.FindSymbol(name), func(d *syntax.Definition) bool { return d.GetScope() == nil }) {
		return newPythonImport(module, name)
	}
	for _, file := range f.neighbours {
		if spec := findPythonImport(file, name, ""); spec.statement != "" {
			return spec
		}
	}
	parent, leaf := strings.TrimSuffix(module, path.Ext(module)), module[strings.LastIndexByte(module, '.')+1:]
	sourcePackage := parent
	if path.Base(f.source.Path) == "__init__.py" {
		sourcePackage = module
	}
	switch spec := findPythonImport(f.source, name, sourcePackage); {
	case spec.statement != "":
		return spec
	case name == "pytest" || name == "unittest" || strings.HasPrefix(module+".", name+"."):
		return importSpec{statement: "import " + name}
	case name == leaf:
		return newPythonImport(parent, name)
	}
	for standardModule, names := range standardImports {
		if containsWord(names, name) {
			return newPythonImport(standardModule, name)
		}
	}
	return importSpec{}
}

func (pythonLanguage) addImports(f *TestFile, before, after, code string) string {
	after = refactor.FixImports(f.Path, before, insertImports(f.Path, after, code, f.resolvePythonName), nil)
	if match := firstBlockPattern().FindStringIndex(after); before == "" && match != nil {
		return after[:match[0]] + "\n" + after[match[0]:] // PEP 8 has two blank lines after the imports
	}
	return after
}
