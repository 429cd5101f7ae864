package audit

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// removeImportedByTests returns the paths that no test imports. It parses
// only the tests that contain the module name of a path that is still unmatched.
func (f *Facts) removeImportedByTests(ctx context.Context, reader *repomap.Reader, paths []string) []string {
	var mutex sync.Mutex
	tests := slices.DeleteFunc(slices.Clone(f.files), func(file *scannedFile) bool { return !file.isTest() })
	gitops.RunInParallel(tests, func(test *scannedFile) {
		mutex.Lock()
		candidates := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return getLanguageFamily(name) != getLanguageFamily(test.path) })
		mutex.Unlock()
		if len(candidates) == 0 || ctx.Err() != nil {
			return
		}
		text, _ := readText(reader, test.path) // unreadable files are already listed in Notes
		if !slices.ContainsFunc(candidates, func(name string) bool { return mayImportModule(test.path, text, getModulePath(name)) }) {
			return
		}
		modules := listImportedModules(test.path, text)
		mutex.Lock()
		defer mutex.Unlock()
		paths = slices.DeleteFunc(paths, func(name string) bool {
			return slices.Contains(candidates, name) && slices.ContainsFunc(modules, func(module importedModule) bool { return module.matchesFile(name) })
		})
	})
	return paths
}

// mayImportModule reports whether text mentions module. A test below a package can import it by dots alone.
func mayImportModule(testPath, text, module string) bool {
	return strings.Contains(text, path.Base(module)) || module == "." || strings.HasPrefix(testPath, module+"/")
}

func getLanguageFamily(name string) string {
	switch language := filetype.DetectLanguage(name); language {
	case "TypeScript", "Vue", "Svelte":
		return "JavaScript"
	case "C++":
		return "C"
	default:
		return language
	}
}

// getModulePath returns the path by which the file is imported: without its extension, or its directory.
func getModulePath(name string) string {
	module := strings.TrimSuffix(name, path.Ext(name))
	if base := path.Base(module); path.Ext(name) == ".go" || base == "index" || base == "__init__" || path.Base(name) == "mod.rs" {
		return path.Dir(name)
	}
	return module
}

// An importedModule is the target of an import, as a slash-separated path without an extension.
type importedModule struct {
	path    string
	isExact bool // path is relative to the work tree root; otherwise to an unknown source root
}

func (m importedModule) matchesFile(name string) bool {
	module := getModulePath(name)
	switch {
	case m.path == module || m.path == strings.TrimSuffix(name, path.Ext(name)):
		return true
	case m.isExact:
		return false
	case path.Ext(name) == ".go": // the import starts with the module's name
		return strings.HasSuffix(m.path, "/"+module)
	}
	// A single name, such as json, denotes only a file directly in a source root.
	sourceRoot, isSuffix := strings.CutSuffix(module, "/"+m.path)
	return isSuffix && (strings.Contains(m.path, "/") || slices.Contains([]string{"src", "lib", "include"}, path.Base(sourceRoot)))
}

func listImportedModules(testPath, text string) (modules []importedModule) {
	file := syntax.Parse(testPath, text)
	defer file.Close()
	family, directory := getLanguageFamily(testPath), path.Dir(testPath)
	if family == "JavaScript" {
		return listScriptModules(file, directory)
	}
	for _, definition := range file.Root.ListImports() {
		name := strings.Trim(definition.Name, `"<>`)
		switch family {
		case "Go":
			modules = append(modules, importedModule{path: name})
		case "C":
			name = strings.TrimSuffix(name, path.Ext(name))
			modules = append(modules, importedModule{path: name}, importedModule{path.Join(directory, name), true})
		default:
			modules = append(modules, listQualifiedModules(file, definition, family, directory)...)
		}
	}
	return modules
}

// listScriptModules reads the syntax tree, since require() and import() are expressions that ListImports omits when nested.
func listScriptModules(file *syntax.File, directory string) (modules []importedModule) {
	file.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		var source *syntax.Node
		if node.HasKind("import_statement", "import_require_clause") {
			source = node.GetField("source")
		} else if node.HasKind("call_expression") && slices.Contains([]string{"require", "import"}, node.GetField("function").GetText()) {
			source = node.GetField("arguments").GetFirstNamedChild()
		}
		name := strings.Trim(source.GetText(), "\"'`")
		if filetype.IsCode(name) {
			name = strings.TrimSuffix(name, path.Ext(name))
		}
		if strings.HasPrefix(name, ".") {
			modules = append(modules, importedModule{path.Join(directory, name), true})
		} else if strings.Contains(name, "/") { // an alias of the source root, such as @/cart
			modules = append(modules, importedModule{path: strings.TrimLeft(name, "@~#/")})
		}
		return true
	})
	return modules
}

// listQualifiedModules returns the modules that a Python, Java or Rust import can denote. Each imported name can be a module too.
func listQualifiedModules(file *syntax.File, definition *syntax.Definition, family, directory string) (modules []importedModule) {
	convertToPath := strings.NewReplacer("::", "/", ".", "/").Replace
	name := strings.TrimLeft(definition.Name, ".")
	parent := importedModule{path: convertToPath(name)}
	if dotCount := len(definition.Name) - len(name); dotCount > 0 {
		parent = importedModule{path.Join(directory, strings.Repeat("../", dotCount-1), parent.path), true}
	} else if family == "Rust" {
		_, parent.path, _ = strings.Cut(parent.path, "/") // the first segment is the crate
	}
	modules = append(modules, parent)
	if family == "Java" { // a static import ends with a member
		return append(modules, importedModule{path: path.Dir(parent.path)})
	}
	for _, member := range definition.Members {
		words := strings.Fields(file.GetText(member.Span)) // the original name precedes an alias
		if len(words) == 0 {
			continue
		}
		modules = append(modules, importedModule{path.Join(parent.path, convertToPath(words[0])), parent.isExact})
		if strings.HasPrefix(file.GetText(definition.Span), "import") { // import a, b
			modules = append(modules, importedModule{path: convertToPath(words[0])})
		}
	}
	return modules
}
