package refactor

import (
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// renameLanguage is the name resolution of one tree-sitter language.
type renameLanguage struct {
	sourceSuffixes   string
	unparsedSuffixes string // of files that may refer to its symbols and are not analyzed
	manifestName     string
	keywords         string
	standardMembers  string
	// classifyNode returns the occurrences of name in a leaf, a string or a macro body.
	classifyNode func(f *renameFile, node *syntax.Node, name string) []*occurrence
	// resolveGlobal decides an import, a qualified name or an unbound name, when the target is not a member.
	resolveGlobal func(t *treeRenamer, o *occurrence) resolution
	// findModule returns the key of the module that specifier names in f, externalModule or unknownModule.
	// It is nil for a language whose modules are not values.
	findModule func(t *treeRenamer, f *renameFile, specifier string) string
	// listWildcardImports returns the specifiers of the modules whose names f exports too.
	listWildcardImports func(f *renameFile) []string
}

var pythonRenameLanguage, scriptRenameLanguage, rustRenameLanguage, javaRenameLanguage, cRenameLanguage renameLanguage

// The languages are assigned here, since their functions refer to them.
func init() {
	pythonRenameLanguage = renameLanguage{".py .pyi", ".pyx .ipynb pyproject.toml setup.cfg .html .ini .j2 .jinja .yaml .yml", "", pythonKeywords, pythonMembers,
		classifyPythonNode, (*treeRenamer).resolveModuleMember, findPythonModule, listPythonWildcardImports}
	scriptRenameLanguage = renameLanguage{".js .mjs .cjs .jsx .ts .mts .cts .tsx", ".vue .svelte .astro .html .ejs", "package.json", scriptKeywords, scriptMembers,
		classifyScriptNode, (*treeRenamer).resolveModuleMember, findScriptModule, listScriptWildcardExports}
	rustRenameLanguage = renameLanguage{".rs", "", "Cargo.toml", rustKeywords, rustMembers, classifyRustNode, resolveRustItem, nil, nil}
	javaRenameLanguage = renameLanguage{".java", ".kt .kts .scala .groovy .gradle .jsp .MF .pro .properties .xml .yaml .yml", "", javaKeywords, javaMembers, classifyJavaNode, resolveJavaType, nil, nil}
	cRenameLanguage = renameLanguage{".c .h", ".cc .cpp .cxx .hpp .m .inc .def .y .l .S .s .asm .ld .map .sym", "", cKeywords, cMembers, classifyCNode, resolveCGlobal, nil, nil}
}

func findRenameLanguage(filePath string) *renameLanguage {
	return map[string]*renameLanguage{"Python": &pythonRenameLanguage, "JavaScript": &scriptRenameLanguage, "TypeScript": &scriptRenameLanguage,
		"Rust": &rustRenameLanguage, "Java": &javaRenameLanguage, "C": &cRenameLanguage}[filetype.DetectLanguage(filePath)]
}
