package testgen

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// scriptLanguage is JavaScript and TypeScript.
type scriptLanguage struct{}

var (
	scriptHeaderPattern  = lazyregexp.Compile("(?m)^[ \\t]*(?:it|test)\\((?:'((?:[^'\\\\\\n]|\\\\.)*)'|\"((?:[^\"\\\\\\n]|\\\\.)*)\"|`([^`\\n]*)`)")
	moduleSyntaxPattern  = lazyregexp.Compile(`(?m)^(import [^(]|export )`)
	requirePattern       = lazyregexp.Compile(`^require\(['"]([^'"]+)['"]\)([\w.]*)$`)
	defaultExportPattern = lazyregexp.Compile(`(?m)(?:module\.exports\s*=|^export default)\s+(?:async )?(?:function\*? |class )?(?:([\w$]+)|\()`)
	contextUsePattern    = lazyregexp.Compile(`\bt\.(mock|assert|test|after)\b`)
)

func (scriptLanguage) getHeaderPattern() *regexp.Regexp { return scriptHeaderPattern() }

func (scriptLanguage) findTestPath(f *TestFile) string {
	stem, extension := getModuleStem(f.source.Path), path.Ext(f.source.Path)
	if len(f.neighbours) == 0 {
		return path.Join(path.Dir(cmp.Or(f.project.listAncestorFiles(path.Dir(f.source.Path), "package.json")...)), "test", stem+".test"+extension)
	}
	nearest := f.neighbours[0]
	if getModuleStem(nearest.Path) == stem {
		return nearest.Path
	}
	if nearest.Language == f.source.Language && !strings.HasSuffix(extension, "x") {
		extension = strings.TrimSuffix(path.Ext(nearest.Path), "x")
	}
	for _, suffix := range []string{".test", ".spec", "_test"} {
		if strings.Contains(path.Base(nearest.Path), suffix+".") {
			extension = suffix + extension
		}
	}
	testPath := path.Join(f.findTestDirectory(), stem+extension)
	if !filetype.IsTest(testPath) {
		return path.Join(path.Dir(testPath), stem+".test"+extension)
	}
	return testPath
}

func (scriptLanguage) detectStyle(f *TestFile) {
	sample := f.source
	f.style = testStyle{indentUnit: f.detectIndentUnit("  "), framework: f.detectScriptFramework(), testFunction: "test", quote: `"`, hasArrowFunctions: true}
	if f.style.framework == verify.Mocha {
		f.style.testFunction = "it"
	}
	if len(f.neighbours) > 0 && len(listTests(f.neighbours[0])) > 0 {
		sample = f.neighbours[0]
		test := listTests(sample)[0]
		header, _, _ := strings.Cut(test.GetText(), "\n")
		f.style.hasContainer, f.style.hasArrowFunctions = test.GetScope() != nil, strings.Contains(header, "=>")
		if strings.HasPrefix(header, "it") {
			f.style.testFunction = "it"
		}
	}
	if strings.Count(sample.Source, "'") > strings.Count(sample.Source, `"`) {
		f.style.quote = "'"
	}
	if strings.Count(sample.Source, ";\n") >= strings.Count(sample.Source, ")\n") {
		f.style.semicolon = ";"
	}
	extension := path.Ext(f.Path)
	f.style.isESModule = extension == ".mjs" || extension != ".cjs" && moduleSyntaxPattern().MatchString(sample.Source)
}

// frameworkMarkers are strings in a test file or a package.json that identify a framework, in order of precedence.
var frameworkMarkers = []struct {
	text      string
	framework verify.Framework
}{
	{`"node:test"`, verify.NodeTest}, {"node --test", verify.NodeTest}, {`"vitest`, verify.Vitest},
	{`"jest`, verify.Jest}, {`"@jest/`, verify.Jest}, {`"mocha`, verify.Mocha},
}

func (f *TestFile) detectScriptFramework() verify.Framework {
	if f.project.framework != "" {
		return f.project.framework
	}
	var sources []string
	if len(f.neighbours) > 0 {
		sources = append(sources, f.neighbours[0].Source)
	}
	for _, name := range f.project.listAncestorFiles(path.Dir(f.source.Path), "package.json") {
		sources = append(sources, f.project.readCachedText(name))
	}
	for _, source := range sources {
		for _, marker := range frameworkMarkers {
			if strings.Contains(strings.ReplaceAll(source, "'", `"`), marker.text) {
				return marker.framework
			}
		}
	}
	return verify.NodeTest
}

func (scriptLanguage) canCall(f *TestFile, function *syntax.Definition) bool {
	isPrivate := strings.HasPrefix(function.Name, "#") || strings.HasPrefix(function.GetSignature(), "private ")
	importedName, _, _ := strings.Cut(getCallerName(f.source, function), ".")
	return !isPrivate && f.findScriptExport(importedName).statement != ""
}

// getCallerName returns the qualified name by which code in another file calls function.
func getCallerName(source *syntax.File, function *syntax.Definition) string {
	name := strings.Replace(function.GetQualifiedName(), ".prototype.", ".", 1)
	if name == "module.exports" || name == "export default" {
		return getDefaultExportName(source)
	}
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "module.exports."), "exports."), "export default.")
}

// getDefaultExportName returns the name of the default export or, if it is an anonymous function, the file's. It is "" if there is none.
func getDefaultExportName(source *syntax.File) string {
	match := defaultExportPattern().FindStringSubmatch(source.Source)
	switch {
	case match == nil:
		return ""
	case match[1] == "" || match[1] == "function":
		return strings.Join(listWords(getModuleStem(source.Path)), "")
	}
	return match[1]
}

func (scriptLanguage) getNames(f *TestFile, function *syntax.Definition) (name, container string) {
	name = getCallerName(f.source, function)
	if f.style.hasContainer {
		return name, name
	}
	return name, ""
}

// formatTest derives the callback's parameter, and whether it is async, from the body.
func (scriptLanguage) formatTest(f *TestFile, test Test) (testLines, containerLines [2]string) {
	formatCall := func(function, title, modifier, parameter string) [2]string {
		callback, quote := "function ("+parameter+") {", f.style.quote
		if f.style.hasArrowFunctions {
			callback = "(" + parameter + ") => {"
		}
		title = strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(title)
		return [2]string{function + "(" + quote + title + quote + ", " + modifier + callback, "})" + f.style.semicolon}
	}
	modifier, parameter := "", ""
	switch {
	case containsWord(test.Body, "await"):
		modifier = "async "
	case slices.Contains(listFreeNames(f.Path, test.Body), "done") && f.style.framework == verify.NodeTest:
		parameter = "t, done"
	case slices.Contains(listFreeNames(f.Path, test.Body), "done"):
		parameter = "done"
	}
	if parameter == "" && contextUsePattern().MatchString(test.Body) {
		parameter = "t"
	}
	return formatCall(f.style.testFunction, test.Name, modifier, parameter), formatCall("describe", test.Container, "", "")
}

func (scriptLanguage) getDefaultExample(f *TestFile) Test {
	assertion := "assert.deepStrictEqual(Math.abs(-2), 2)"
	if f.style.framework == verify.Jest || f.style.framework == verify.Vitest {
		assertion = "expect(Math.abs(-2)).toEqual(2)"
	}
	return Test{Name: "abs drops the sign", Body: "  " + assertion + f.style.semicolon + "\n"}
}

// newScriptImport returns the import of clause in the test file's module system. property follows a require call.
func (f *TestFile) newScriptImport(module, clause string, isNamed bool, property string) importSpec {
	if !f.style.isESModule {
		clause = strings.Replace(strings.TrimPrefix(clause, "* as "), " as ", ": ", 1)
	}
	pattern, quoted := clause, f.style.quote+module+f.style.quote
	if isNamed {
		pattern = "{ " + clause + " }"
	}
	if f.style.isESModule {
		return importSpec{module, clause, isNamed, "import " + pattern + " from " + quoted + f.style.semicolon}
	}
	return importSpec{module, clause, isNamed, "const " + pattern + " = require(" + quoted + ")" + property + f.style.semicolon}
}

// getRelativeModule returns the specifier by which the test file refers to target, a path in the work tree.
func (f *TestFile) getRelativeModule(target string) string {
	relative, _ := filepath.Rel(path.Dir(f.Path), target) // both are relative to the root
	if relative = filepath.ToSlash(relative); relative == ".." || strings.HasPrefix(relative, "../") {
		return relative
	}
	return "./" + relative
}

// getScriptModule returns the specifier of the source file, with the kind of extension that relative imports have here.
func (f *TestFile) getScriptModule() string {
	module, extension := f.getRelativeModule(f.source.Path), path.Ext(f.source.Path)
	bare := strings.TrimSuffix(module, extension)
	for _, file := range append(slices.Clone(f.neighbours), f.source) {
		for _, d := range file.Root.ListImports() {
			switch importedLanguage := filetype.DetectLanguage(d.Name); {
			case !strings.HasPrefix(d.Name, ".") || strings.HasSuffix(d.Name, ".json"):
			case importedLanguage == "JavaScript":
				return bare + strings.Replace(extension, "ts", "js", 1)
			case importedLanguage == "TypeScript" || len(extension) > len(".js") && !strings.HasSuffix(extension, "x"):
				return module
			default:
				return bare
			}
		}
	}
	if f.source.Language == "TypeScript" && f.style.framework != verify.NodeTest {
		return bare
	}
	return module
}

// findScriptExport returns the import of name if the source file exports it.
func (f *TestFile) findScriptExport(name string) importSpec {
	if getDefaultExportName(f.source) == name {
		return f.newScriptImport(f.getScriptModule(), name, false, "")
	}
	for _, d := range f.source.FindSymbol(name) {
		isListed := d.Parent.IsContainer && (d.Parent.Name == "export" || d.Parent.Name == "exports")
		if d.Name == name && (!d.Visibility.IsEmpty() || isListed || d.Receiver == "exports" || d.Receiver == "module.exports") {
			return f.newScriptImport(f.getScriptModule(), name, true, "")
		}
	}
	return importSpec{}
}

// findScriptImport returns the import by which file binds name, relative to the test file.
func (f *TestFile) findScriptImport(file *syntax.File, name string) (spec importSpec) {
	setSpec := func(module, clause string, isNamed bool, property string) {
		if strings.HasPrefix(module, ".") {
			module = f.getRelativeModule(path.Join(path.Dir(file.Path), module))
		}
		spec = f.newScriptImport(module, clause, isNamed, property)
	}
	for _, statement := range file.GetRootNode().GetNamedChildren() {
		if !statement.HasKind("import_statement", "lexical_declaration", "variable_declaration") || strings.HasPrefix(statement.GetText(), "import type") {
			continue
		}
		module, property := strings.Trim(statement.GetField("source").GetText(), `"'`), ""
		statement.VisitDescendants(func(node *syntax.Node) bool {
			switch node.Kind {
			case "variable_declarator":
				match := requirePattern().FindStringSubmatch(node.GetField("value").GetText())
				if match == nil {
					return false
				}
				module, property = match[1], match[2]
			case "import_specifier", "pair_pattern", "shorthand_property_identifier_pattern", "namespace_import", "identifier":
				if text := node.GetText(); text == name || strings.HasSuffix(text, " "+name) {
					setSpec(module, text, !node.HasKind("namespace_import", "identifier"), property)
				}
				return false
			}
			return node.Kind != "call_expression"
		})
	}
	return spec
}

// resolveScriptName prefers the source file's exports, then the neighbours' imports, then the framework's, then the source file's.
func (f *TestFile) resolveScriptName(name string) importSpec {
	if spec := f.findScriptExport(name); spec.statement != "" {
		return spec
	}
	for _, file := range f.neighbours {
		if spec := f.findScriptImport(file, name); spec.statement != "" {
			return spec
		}
	}
	switch {
	case name == "assert":
		return f.newScriptImport("node:assert", name, false, "")
	case f.style.framework == verify.NodeTest && containsWord("test it describe mock", name):
		return f.newScriptImport("node:test", name, true, "")
	case f.style.framework == verify.Vitest && containsWord("test it describe expect vi", name):
		return f.newScriptImport("vitest", name, true, "")
	}
	return f.findScriptImport(f.source, name)
}

func (scriptLanguage) addImports(f *TestFile, _, after, code string) string {
	return insertImports(f.Path, after, code, f.resolveScriptName)
}

var (
	identityAssertionPattern = lazyregexp.Compile(`(?m)\bassert\.(?:strictEqual|equal)(\(.*, [\[{](?:.*[\]}]\);?)?)$`)
	identityMatcherPattern   = lazyregexp.Compile(`\)\.toBe(\([\[{])`)
)

// fixIdentityAssertions compares with an array or object literal by value, since no result is identical to one.
func fixIdentityAssertions(body string) string {
	return identityMatcherPattern().ReplaceAllString(identityAssertionPattern().ReplaceAllString(body, "assert.deepStrictEqual$1"), ").toEqual$1")
}
