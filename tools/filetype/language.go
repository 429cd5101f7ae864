package filetype

import (
	"path/filepath"
	"strings"
	"sync"
)

// languageTable has one line per language: its name and its file extensions.
const languageTable = `
Go: .go
Python: .py .pyi
JavaScript: .js .mjs .cjs .jsx
TypeScript: .ts .mts .cts .tsx
Rust: .rs
Java: .java
Kotlin: .kt .kts
Scala: .scala
Swift: .swift
C#: .cs
C: .c .h
C++: .cc .cpp .cxx .hh .hpp
Objective-C: .m .mm
Dart: .dart
Ruby: .rb .rake
PHP: .php
Perl: .pl .pm
Lua: .lua
Elixir: .ex .exs
Erlang: .erl
Haskell: .hs
OCaml: .ml .mli
Clojure: .clj .cljs
Zig: .zig
R: .r
Julia: .jl
Assembly: .s .asm
Shell: .sh .bash .zsh .fish
PowerShell: .ps1
SQL: .sql
Vue: .vue
Svelte: .svelte
HTML: .html .htm
CSS: .css .scss .less
Markdown: .md .markdown .mdx
reStructuredText: .rst
JSON: .json
TOML: .toml
YAML: .yml .yaml
XML: .xml
`

// DetectLanguage returns the language for path's extension, or "" if it is unknown.
func DetectLanguage(path string) string {
	return getLanguagesByExtension()[strings.ToLower(filepath.Ext(path))]
}

// IsCode reports whether a file is a program, as opposed to prose, markup or data.
func IsCode(path string) bool {
	switch DetectLanguage(path) {
	case "", "HTML", "CSS", "Markdown", "reStructuredText", "JSON", "TOML", "YAML", "XML":
		return false
	}
	return true
}

var getLanguagesByExtension = sync.OnceValue(func() map[string]string {
	table := map[string]string{}
	for line := range strings.Lines(languageTable) {
		name, extensions, _ := strings.Cut(line, ":")
		for _, extension := range strings.Fields(extensions) {
			table[extension] = name
		}
	}
	return table
})
