package verify

import (
	"path"
	"slices"
	"strings"

	shell "mvdan.cc/sh/v3/syntax"
)

// testRunners are the programs and Python modules whose failure is fully described by their test results.
var testRunners = []string{"go", "cargo", "pytest", "unittest", "mvn", "mvnw", "gradle", "gradlew",
	"node", "jest", "vitest", "mocha", "npm", "pnpm", "yarn", "bun"}

// instrumentCommand adds the flags with which go test and cargo test report every test.
// isSingleRunner reports that command runs one of testRunners and, except for cd, nothing else.
func instrumentCommand(command string) (instrumented string, isSingleRunner bool) {
	file, err := shell.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return command, false
	}
	var result strings.Builder
	copiedOffset, callCount, hasRunner := 0, 0, false
	shell.Walk(file, func(node shell.Node) bool {
		switch node := node.(type) {
		case *shell.Stmt:
			if slices.ContainsFunc(node.Redirs, func(r *shell.Redirect) bool { return r.Op != shell.DplOut }) {
				callCount += 2 // another program may read the output, so its format must stay
				return false
			}
		case *shell.BinaryCmd:
			if node.Op == shell.Pipe || node.Op == shell.PipeAll {
				callCount += 2
				return false
			}
		case *shell.CallExpr:
			var words []string
			for _, word := range node.Args {
				words = append(words, path.Base(word.Lit()))
			}
			if len(words) > 0 && words[0] != "cd" {
				callCount++
				hasRunner = words[0] != "make" && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(testRunners, word) })
			}
			if len(words) > 1 && words[1] == "test" {
				if flag := map[string]string{"go": "-json", "cargo": "--no-fail-fast"}[words[0]]; flag != "" && !slices.Contains(words, flag) {
					end := int(node.Args[1].End().Offset())
					result.WriteString(command[copiedOffset:end] + " " + flag)
					copiedOffset = end
				}
			}
			return false
		}
		return true
	})
	return result.String() + command[copiedOffset:], callCount == 1 && hasRunner
}
