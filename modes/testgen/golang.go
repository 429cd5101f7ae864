package testgen

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/refactor"
	"miniclaude/tools/syntax"
)

type goLanguage struct{}

var (
	goHeaderPattern     = lazyregexp.Compile(`(?m)^func (Test\w*)\(`)
	goConstraintPattern = lazyregexp.Compile(`(?m)^//go:build .*\n`)
)

func (goLanguage) getHeaderPattern() *regexp.Regexp { return goHeaderPattern() }

func (goLanguage) findTestPath(f *TestFile) string {
	return strings.TrimSuffix(f.source.Path, ".go") + "_test.go"
}

func getGoPackageName(source string) string {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.PackageClauseOnly)
	if err != nil {
		return ""
	}
	return file.Name.Name
}

func (goLanguage) detectStyle(f *TestFile) {
	f.style = testStyle{indentUnit: "\t", framework: verify.GoTest, goPackage: cmp.Or(getGoPackageName(f.Original), getGoPackageName(f.source.Source))}
	// The helpers of another package are not visible.
	f.neighbours = slices.DeleteFunc(f.neighbours, func(file *syntax.File) bool {
		return path.Dir(file.Path) != path.Dir(f.Path) || getGoPackageName(file.Source) != f.style.goPackage
	})
}

func (f *TestFile) isExternalGoTest() bool { return strings.HasSuffix(f.style.goPackage, "_test") }

func (goLanguage) canCall(f *TestFile, function *syntax.Definition) bool {
	isExported := token.IsExported(function.Name) && (function.Receiver == "" || token.IsExported(function.Receiver))
	return function.GetQualifiedName() != "init" && function.GetQualifiedName() != "main" && (isExported || !f.isExternalGoTest())
}

func (goLanguage) getNames(_ *TestFile, function *syntax.Definition) (name, container string) {
	return "Test" + convertToPascalCase(function.Receiver+"_"+function.Name), ""
}

func (goLanguage) formatTest(_ *TestFile, test Test) (testLines, containerLines [2]string) {
	return [2]string{"func " + test.Name + "(t *testing.T) {", "}"}, containerLines
}

func (goLanguage) getDefaultExample(*TestFile) Test {
	return Test{Name: "TestRepeat", Body: "\tif got := strings.Repeat(\"ab\", 2); got != \"abab\" {\n\t\tt.Errorf(\"got %q\", got)\n\t}\n"}
}

// listGoSiblings returns the other Go files in the directory of the test file.
func (f *TestFile) listGoSiblings() (siblings []*syntax.File) {
	for _, name := range f.project.paths {
		if path.Dir(name) == path.Dir(f.Path) && path.Ext(name) == ".go" && name != f.Path {
			siblings = append(siblings, f.project.parseFile(name))
		}
	}
	return siblings
}

func (goLanguage) addImports(f *TestFile, before, after, _ string) string {
	if strings.TrimSpace(before) == "" {
		before = strings.TrimLeft(goConstraintPattern().FindString(f.source.Source)+"\npackage "+f.style.goPackage+"\n", "\n")
		after = before + "\n" + after
	}
	return refactor.FixImports(f.Path, before, after, func() (sources []string) {
		for _, sibling := range f.listGoSiblings() {
			if !f.isExternalGoTest() || getGoPackageName(sibling.Source) == f.style.goPackage {
				sources = append(sources, sibling.Source)
			}
		}
		if manifests := f.project.listAncestorFiles(path.Dir(f.Path), "go.mod"); f.isExternalGoTest() && len(manifests) > 0 {
			directory := strings.TrimPrefix(path.Dir(f.Path), strings.TrimSuffix(manifests[0], "/go.mod"))
			importPath := path.Join(modfile.ModulePath([]byte(f.project.readCachedText(manifests[0]))), directory)
			sources = append(sources, "package p\nimport \""+importPath+"\"\n")
		}
		return sources
	})
}

// fixGoQualifiers returns body with the package's name before its exported names in an external test, and without it in an internal one.
func (f *TestFile) fixGoQualifiers(body string) string {
	const header = "package p\nfunc _() {\n"
	file, err := parser.ParseFile(token.NewFileSet(), "", header+body+"\n}", 0)
	if err != nil {
		return body
	}
	qualifier, isDeclared := getGoPackageName(f.source.Source)+".", map[string]bool{}
	for _, sibling := range f.listGoSiblings() {
		for d := range sibling.Root.IterateDefinitions() {
			if d.GetQualifiedName() == d.Name && token.IsExported(d.Name) && !strings.HasSuffix(sibling.Path, "_test.go") {
				isDeclared[d.Name] = true
			}
		}
	}
	isDotImport := strings.Contains(f.Original, "\t. \"") || strings.Contains(f.Original, "import . \"")
	unresolved := file.Unresolved // syntactic resolution suffices, as in goimports
	slices.SortFunc(unresolved, func(a, b *ast.Ident) int { return int(b.Pos() - a.Pos()) })
	for _, name := range unresolved {
		offset := int(name.Pos()-file.FileStart) - len(header)
		if !f.isExternalGoTest() || isDotImport {
			body = body[:offset] + strings.TrimPrefix(body[offset:], qualifier)
		} else if isDeclared[name.Name] {
			body = body[:offset] + qualifier + body[offset:]
		}
	}
	return body
}

var goDeclarationErrorPattern = lazyregexp.Compile(`_test\.go:(\d+):\d+: (?:undefined: (\w+)|declared and not used: (\w+)|no new variables)`)

// FixGoDeclarations corrects the `:=` and `=` for which the compiler's output rejects test. It changes no value.
func FixGoDeclarations(test InsertedTest, output string) (body string) {
	lines := strings.SplitAfter(test.Body, "\n")
	for _, match := range goDeclarationErrorPattern().FindAllStringSubmatch(output, -1) {
		lineNumber, _ := strconv.Atoi(match[1])
		index, undefined, unused := lineNumber-test.FirstBodyLine, match[2], match[3]
		if index < 0 || index >= len(lines) {
			continue
		}
		variables, _ := splitAssignment(lines[index])
		switch position := slices.Index(variables, undefined+unused); {
		case undefined+unused == "":
			lines[index] = strings.Replace(lines[index], " := ", " = ", 1)
		case position >= 0 && undefined != "":
			lines[index] = strings.Replace(lines[index], " = ", " := ", 1)
		case position >= 0:
			lines[index] = strings.Replace(lines[index], strings.Join(variables, ", "), strings.Join(slices.Replace(slices.Clone(variables), position, position+1, "_"), ", "), 1)
		}
	}
	return strings.Join(lines, "")
}
