package verify

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	shell "mvdan.cc/sh/v3/syntax"

	"miniclaude/agent/repomap"
	"miniclaude/lazyregexp"
)

// Framework is a test runner whose tests can be selected.
type Framework string

// The supported frameworks. All but CargoTest have coverage.
const (
	GoTest    Framework = "go test"
	Pytest    Framework = "pytest"
	Unittest  Framework = "unittest"
	NodeTest  Framework = "node --test"
	Jest      Framework = "jest"
	Vitest    Framework = "vitest"
	Mocha     Framework = "mocha"
	CargoTest Framework = "cargo test"
)

// maxScriptExpansions bounds the package scripts that are inlined, which may be recursive.
const maxScriptExpansions = 8

// A word is a shell word. value is "" if it depends on a variable or a substitution.
type word struct{ source, value string }

// simpleCommand is a call in a command line.
type simpleCommand struct {
	start, end  int    // byte offsets in the command line
	directory   string // relative to the work tree root
	assignments []word // value is the variable's name
	words       []word
}

// invocation is the call of a test framework in the check command.
type invocation struct {
	framework   Framework
	directory   string // relative to the work tree root
	assignments []word
	program     []word // up to the framework's name or subcommand
	arguments   []word
	// prefix and suffix surround the call. Their bare forms omit linters and whatever runs after the tests.
	prefix, suffix, barePrefix, bareSuffix string
}

// parseInvocation returns nil unless command, with its package scripts inlined, has exactly one call of a framework.
func parseInvocation(root, command string) *invocation {
	calls := listSimpleCommands(command)
	for range maxScriptExpansions {
		index := slices.IndexFunc(calls, func(call simpleCommand) bool { return expandPackageScript(root, call) != "" })
		if index < 0 {
			break
		}
		command = command[:calls[index].start] + expandPackageScript(root, calls[index]) + command[calls[index].end:]
		calls = listSimpleCommands(command)
	}
	var result *invocation
	for index, call := range calls {
		framework, programLength := detectFramework(call.words)
		if framework == "" {
			continue
		}
		if result != nil {
			return nil
		}
		result = &invocation{framework: framework, directory: call.directory, assignments: call.assignments,
			program: call.words[:programLength], arguments: call.words[programLength:], prefix: command[:call.start], suffix: command[call.end:]}
		result.barePrefix = disableCalls(command, 0, call.start, slices.DeleteFunc(slices.Clone(calls[:index]), func(c simpleCommand) bool { return !isLinter(c) }))
		result.bareSuffix = disableCalls(command, call.end, len(command), slices.DeleteFunc(slices.Clone(calls[index+1:]), func(c simpleCommand) bool {
			return !strings.HasSuffix(strings.TrimRight(command[:c.start], " \t\n("), "&&") && !isLinter(c) // it may clean up, or set the exit status
		}))
	}
	return result
}

// disableCalls returns command[start:end] with each of calls replaced by true.
func disableCalls(command string, start, end int, calls []simpleCommand) string {
	var text strings.Builder
	for _, call := range calls {
		text.WriteString(command[start:call.start] + "true")
		start = call.end
	}
	return text.String() + command[start:end]
}

var linterPattern = lazyregexp.Compile(`(?:^|[ /])(?:go vet|golangci-lint|staticcheck|ruff|flake8|mypy|pyright|pylint|eslint|prettier|biome|xo|standard|tsd|cargo (?:clippy|fmt)|tsc .*--noEmit)(?: |$)`)

func isLinter(call simpleCommand) bool { return linterPattern().MatchString(joinWords(call.words)) }

// listSimpleCommands returns the calls of command in order. It returns none if the command has
// a pipe, a redirection to a file, a control structure or a cd whose target is not a relative literal.
func listSimpleCommands(command string) (calls []simpleCommand) {
	file, err := shell.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	getSource := func(node shell.Node) string { return command[node.Pos().Offset():node.End().Offset()] }
	directory := "."
	var addStatements func(statements ...*shell.Stmt) bool
	addStatements = func(statements ...*shell.Stmt) (isSupported bool) {
		for _, statement := range statements {
			if statement.Background || statement.Negated || slices.ContainsFunc(statement.Redirs, func(r *shell.Redirect) bool { return r.Op != shell.DplOut }) {
				return false
			}
			switch node := statement.Cmd.(type) {
			case *shell.DeclClause:
			case *shell.BinaryCmd:
				if node.Op != shell.AndStmt || !addStatements(node.X, node.Y) {
					return false
				}
			case *shell.Subshell:
				outerDirectory := directory
				if !addStatements(node.Stmts...) {
					return false
				}
				directory = outerDirectory
			case *shell.CallExpr:
				call := simpleCommand{start: int(node.Pos().Offset()), end: int(node.End().Offset()), directory: directory}
				for _, assignment := range node.Assigns {
					call.assignments = append(call.assignments, word{getSource(assignment), assignment.Name.Value})
				}
				for _, argument := range node.Args {
					call.words = append(call.words, word{getSource(argument), evaluateWord(argument, getSource(argument))})
				}
				if len(call.words) == 0 || call.words[0].value != "cd" {
					calls = append(calls, call)
				} else if target := call.words[len(call.words)-1].value; len(call.words) == 2 && target != "" && !path.IsAbs(target) {
					directory = path.Join(directory, target)
				} else {
					return false
				}
			default:
				return false
			}
		}
		return true
	}
	if !addStatements(file.Stmts...) {
		return nil
	}
	return calls
}

func evaluateWord(node *shell.Word, source string) string {
	if strings.ContainsAny(source, "$`~") {
		return ""
	}
	value, _ := expand.Literal(nil, node) // a word that cannot be expanded has no value
	return value
}

// expandPackageScript returns a subshell that runs the package script that call names, or "" if it names none.
func expandPackageScript(root string, call simpleCommand) string {
	if len(call.words) < 2 || !slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, call.words[0].value) {
		return ""
	}
	manager, arguments := call.words[0].value, call.words[1:]
	if arguments[0].value == "run" && len(arguments) > 1 {
		arguments = arguments[1:]
	} else if manager == "bun" || manager == "npm" && arguments[0].value != "test" {
		return ""
	}
	name, arguments := arguments[0].value, arguments[1:]
	if len(arguments) > 0 && arguments[0].value == "--" {
		arguments = arguments[1:]
	} else if len(arguments) > 0 { // they may be options of the manager, such as --workspaces
		return ""
	}
	p := project{reader: repomap.NewReader(root), root: root, path: call.directory}
	var manifest struct{ Scripts map[string]string }
	if json.Unmarshal([]byte(p.readFileText("package.json")), &manifest) != nil || manifest.Scripts[name] == "" ||
		strings.Contains(manifest.Scripts[name], "npm_") || p.hasFile(".pnp.cjs") { // those need the manager's environment
		return ""
	}
	searchPath := ""
	for depth := range p.listAncestors() {
		searchPath += "$PWD/" + strings.Repeat("../", depth) + "node_modules/.bin:"
	}
	script := strings.TrimSpace(manifest.Scripts[name] + " " + joinWords(arguments))
	if before := manifest.Scripts["pre"+name]; before != "" {
		script = "(" + before + "\n) && " + script
	}
	if after := manifest.Scripts["post"+name]; after != "" {
		script += " && (" + after + "\n)"
	}
	return "( export " + joinWords(call.assignments) + " npm_lifecycle_event=" + quoteWord(name).source + ` PATH="` + searchPath + `$PATH"; ` + script + "\n)"
}

// launcherPattern matches the programs that run their arguments in the same file system and directory.
var launcherPattern = lazyregexp.Compile(`^(?:python[\d.]*|py|pypy3?|uv|poetry|pdm|pipenv|hatch|env|cross-env|nice|time|timeout|npx|pnpm|yarn|bunx|node|tsx|c8|nyc|coverage)(?:\.exe)?$`)

// detectFramework returns the framework that words runs, and the number of words before its arguments.
func detectFramework(words []word) (framework Framework, programLength int) {
	for index, current := range words {
		name, next := strings.TrimSuffix(path.Base(current.value), ".js"), ""
		if index+1 < len(words) {
			next = words[index+1].value
		}
		switch {
		case (name == "go" || name == "cargo") && next == "test":
			return Framework(name + " test"), index + 2
		case name == "vitest" && next == "run":
			return Vitest, index + 2
		case slices.Contains([]Framework{Pytest, Unittest, Jest, Vitest, Mocha}, Framework(strings.TrimPrefix(name, "_"))):
			return Framework(strings.TrimPrefix(name, "_")), index + 1
		case (name == "node" || name == "tsx") && slices.ContainsFunc(words[index:], func(w word) bool { return w.value == "--test" }):
			return NodeTest, index + 1
		case index == 0 && !launcherPattern().MatchString(name), slices.Contains([]string{"--directory", "--dir", "--cwd", "-C", "--filter", "workspace"}, current.value):
			return "", 0
		}
	}
	return "", 0
}

func joinWords(words []word) string {
	sources := make([]string, len(words))
	for index, w := range words {
		sources[index] = w.source
	}
	return strings.Join(sources, " ")
}

var plainWordPattern = lazyregexp.Compile(`^[\w./=:,@+-]+$`)

// quoteWord returns the word whose value is text. NUL bytes, which no argument can contain, are dropped.
func quoteWord(text string) word {
	if plainWordPattern().MatchString(text) {
		return word{text, text}
	}
	return word{"'" + strings.NewReplacer("'", `'\''`, "\x00", "").Replace(text) + "'", text}
}
