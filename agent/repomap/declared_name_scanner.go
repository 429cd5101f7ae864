package repomap

import (
	"slices"
	"strings"

	"miniclaude/tools/filetype"
)

// listDeclaredNames returns the names that the lines of a source file appear to declare, in order.
// It is a prefilter, about a hundred times faster than a parser: it chooses the files to parse and
// the names in the map. The parser decides what is attached.
func listDeclaredNames(filePath, text string) (names []string) {
	language := filetype.DetectLanguage(filePath)
	isInGoGroup, isInDocstring := false, false
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		code, name := strings.TrimSpace(line), ""
		if language == "Python" && strings.Count(code, `"""`)%2 == 1 {
			if isInDocstring = !isInDocstring; !isInDocstring {
				continue
			}
		} else if isInDocstring && !strings.HasPrefix(line, "def ") && !strings.HasPrefix(line, "class ") || code == "" {
			continue
		}
		isIndented := line[0] == ' ' || line[0] == '\t'
		switch {
		case language != "Go":
			name = findDeclaredName(language, code, isIndented)
		case !isIndented:
			isInGoGroup = code == "const (" || code == "var (" || code == "type ("
			name = findGoDeclaredName(code)
		case isInGoGroup:
			name, _ = cutIdentifier(line[1:])
		}
		if name != "" && name != "_" {
			names = append(names, strings.Clone(name))
		}
	}
	return names
}

// cutIdentifier splits text after its leading identifier, which may be empty.
func cutIdentifier(text string) (identifier, rest string) {
	end := strings.IndexFunc(text, isWordSeparator)
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

func findGoDeclaredName(code string) string {
	keyword, rest, _ := strings.Cut(code, " ")
	if keyword == "func" && strings.HasPrefix(rest, "(") {
		_, rest, _ = strings.Cut(rest, ") ")
	} else if keyword != "func" && keyword != "type" && keyword != "var" && keyword != "const" {
		return ""
	}
	name, _ := cutIdentifier(rest)
	return name
}

// findDeclaredName returns the name after a keyword such as def or class, or else that of a declaration without one.
func findDeclaredName(language, code string, isIndented bool) string {
	if macro, ok := strings.CutPrefix(code, "#define "); ok {
		name, _ := cutIdentifier(macro)
		return name
	}
	for rest := strings.Replace(code, "@interface ", "interface ", 1); ; {
		var word string
		word, rest = cutIdentifier(rest)
		if word == "pub" && strings.HasPrefix(rest, "(") {
			_, rest, _ = strings.Cut(rest, ")")
		}
		if !strings.HasPrefix(rest, " ") && !strings.HasPrefix(rest, "* ") && word != "macro_rules" && word != "extern" {
			break
		}
		rest = strings.TrimPrefix(strings.TrimLeft(rest, " *!"), `"C" `)
		next, afterNext := cutIdentifier(rest)
		switch word {
		case "", "return", "new", "throw", "else", "if", "await", "yield", "case", "import", "from", "use", "assert", "raise", "for", "while":
			return findKeywordlessName(language, code, isIndented, word)
		case "def", "defp", "fn", "fun", "func", "function", "sub", "class", "interface", "trait", "record", "object", "type", "mod", "module", "namespace", "macro_rules":
			if next == "self" { // Ruby's def self.name
				next, _ = cutIdentifier(strings.TrimPrefix(afterNext, "."))
			}
			if next != "" {
				return next
			}
		case "struct", "enum", "union":
			if language != "C" || strings.TrimSpace(afterNext) == "" || strings.HasPrefix(strings.TrimSpace(afterNext), "{") {
				return next
			}
		case "const", "static", "let", "var", "val":
			if value := strings.TrimSpace(afterNext); next != "" && language != "C" && (strings.HasPrefix(value, "=") || strings.HasPrefix(value, ":")) {
				if isImport := strings.Contains(value, "require("); !isImport && (!isIndented || language == "Rust" && word != "let" || word == "static" || hasFunctionValue(value)) {
					return next
				}
				return ""
			}
		}
	}
	return findKeywordlessName(language, code, isIndented, "name")
}

func hasFunctionValue(code string) bool {
	return strings.HasSuffix(code, "=> {") || strings.Contains(code, "= function") || strings.Contains(code, ": function") ||
		strings.HasSuffix(code, "= (") || strings.Contains(code, "=>") && (strings.Contains(code, ": (") || strings.Contains(code, "= (") || strings.Contains(code, "async "))
}

// findKeywordlessName returns the name of a method, a C function or an assigned value.
// firstWord is a statement keyword, "" for punctuation, or "name" for anything else.
func findKeywordlessName(language, code string, isIndented bool, firstWord string) string {
	if language == "C" && !isIndented && !strings.Contains(code, "(") && (strings.HasPrefix(code, "} ") || strings.HasPrefix(code, "typedef ")) {
		name, _ := cutIdentifier(code[strings.LastIndexAny(code, " *")+1:])
		return name
	}
	header := code
	if language == "C" && strings.IndexByte(code, '(') > 0 && !isIndented { // skip a macro, as in API(int) parse(void)
		if _, afterMacro, ok := strings.Cut(code, ") "); ok && strings.Contains(afterMacro, "(") && !strings.ContainsAny(code[:strings.IndexByte(code, '(')], " *") {
			header = afterMacro
		}
	}
	end := strings.IndexAny(header, "(=:")
	if firstWord != "name" || end <= 0 || isWordSeparator(rune(code[0])) && code[0] != '<' && code[0] != '#' {
		return ""
	}
	separator, prefix := header[end], strings.TrimSpace(header[:end])
	isScript := language == "JavaScript" || language == "TypeScript"
	if generics := strings.IndexByte(prefix, '<'); isScript && generics > 0 {
		prefix, separator = prefix[:generics], '('
	}
	name := prefix[strings.LastIndexAny(prefix, " \t*.")+1:]
	if identifier, _ := cutIdentifier(strings.TrimPrefix(name, "#")); identifier == "" || !strings.HasSuffix(name, identifier) ||
		slices.Contains([]string{"if", "for", "while", "switch", "catch", "function", "try", "synchronized"}, name) {
		return ""
	}
	isDeclaration := false
	switch isMemberAccess := strings.HasSuffix(prefix, "."+name); {
	case language == "Python":
		isDeclaration = !isIndented && name == prefix && separator != '(' && !strings.HasSuffix(code, ":")
	case isScript && separator == '(':
		isDeclaration = isIndented && !isMemberAccess && !strings.HasSuffix(code, ";") && !strings.HasSuffix(code, ")") && !strings.ContainsAny(header[end:min(end+2, len(header))], "'\"`")
	case isScript:
		isDeclaration = hasFunctionValue(code) || isMemberAccess && !isIndented
	case language == "Java" || language == "C#":
		isDeclaration = name != prefix && !isMemberAccess && (separator == '(' || strings.Contains(prefix, "static "))
	case language == "C" || language == "C++":
		isDeclaration = !isIndented && !isMemberAccess
	}
	if !isDeclaration {
		return ""
	}
	return name
}
