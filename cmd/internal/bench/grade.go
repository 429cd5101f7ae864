package bench

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"miniclaude/gitops/event"
	"miniclaude/tools"
)

// CommandRunner runs command in directory. Checks execute model-written code, so it should use a sandbox.
type CommandRunner func(ctx context.Context, directory, command string) tools.Result

//go:embed run_tests.py
var pythonRunner string

// toolchain describes how to find and run one language's tests.
type toolchain struct {
	program      string
	arguments    string
	testPatterns []string // glob patterns for test file names
	supportFiles fileTree
}

func getToolchain(language string) toolchain {
	switch language {
	case "go":
		return toolchain{"go", "test -vet=off -count=1 ./...", []string{"*_test.go"}, nil}
	case "python":
		return toolchain{"python3", "-B run_tests.py", []string{"test_*.py", "*_test.py"}, fileTree{"run_tests.py": pythonRunner}}
	default:
		return toolchain{"node", "--test", []string{"*.test.js", "*_test.js", "*-test.js", "test-*.js", "test.js"}, nil}
	}
}

// FindMissingProgram returns the name of the task's test program if it is not installed, else "".
func (t Task) FindMissingProgram() string {
	if t.Language == "" {
		return ""
	}
	program := getToolchain(t.Language).program
	if _, err := exec.LookPath(program); err != nil {
		return program
	}
	return ""
}

// partitionFiles splits tree into source files and test files.
func (c toolchain) partitionFiles(tree fileTree) (sources, tests fileTree) {
	sources, tests = fileTree{}, fileTree{}
	for name, content := range tree {
		isTest := slices.ContainsFunc(c.testPatterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, path.Base(name))
			return matched
		})
		if isTest || strings.HasPrefix(name, "test/") {
			tests[name] = content
		} else {
			sources[name] = content
		}
	}
	return sources, tests
}

// runTests runs the tests of tree in a temporary directory.
func (c toolchain) runTests(ctx context.Context, runCommand CommandRunner, tree fileTree) (tools.Result, error) {
	directory, err := os.MkdirTemp("", "mc-check-")
	if err != nil {
		return tools.Result{}, err
	}
	defer os.RemoveAll(directory)
	if err := tree.mergeFiles(c.supportFiles).writeFiles(directory); err != nil {
		return tools.Result{}, err
	}
	return runCommand(ctx, directory, c.program+" "+c.arguments), ctx.Err()
}

// submission is an agent's output for one task.
type submission struct {
	tree   fileTree
	answer string
	calls  []event.ToolCall
}

// gradeSubmission returns the failure reason, or "" if the task is solved.
func (t Task) gradeSubmission(ctx context.Context, runCommand CommandRunner, submitted submission) (failureReason string, err error) {
	for _, failureReason := range []string{t.gradeToolCalls(submitted.calls), t.gradeKeywords(submitted)} {
		if failureReason != "" {
			return failureReason, nil
		}
	}
	toolchain := getToolchain(t.Language)
	sources, tests := toolchain.partitionFiles(submitted.tree)
	if len(t.hiddenTests) > 0 {
		result, err := toolchain.runTests(ctx, runCommand, sources.mergeFiles(t.hiddenTests))
		if err != nil || !result.Failed {
			return "", err
		}
		return "the hidden tests fail\n" + result.Text, nil
	}
	if len(t.mutants) > 0 {
		return t.gradeTests(ctx, runCommand, tests)
	}
	return "", nil
}

// gradeTests requires that tests pass on the original sources and fail on every mutant.
func (t Task) gradeTests(ctx context.Context, runCommand CommandRunner, tests fileTree) (failureReason string, err error) {
	toolchain, tree := getToolchain(t.Language), t.initialFiles.mergeFiles(tests)
	result, err := toolchain.runTests(ctx, runCommand, tree)
	if err != nil || result.Failed {
		return "the tests fail on correct code\n" + result.Text, err
	}
	for _, name := range slices.Sorted(maps.Keys(t.mutants)) {
		result, err := toolchain.runTests(ctx, runCommand, tree.mergeFiles(t.mutants[name]))
		if err != nil || !result.Failed {
			return "the tests pass on broken code\n" + name, err
		}
	}
	return "", nil
}

func (t Task) gradeKeywords(submitted submission) string {
	for _, word := range t.requiredWords {
		if !containsWord(submitted.answer, word) {
			return "the answer is wrong\nmissing word: " + word
		}
	}
	for _, word := range t.forbiddenWords {
		if containsWord(submitted.answer, word) {
			return "the answer is wrong\nforbidden word: " + word
		}
	}
	for _, word := range t.removedWords {
		for name, content := range submitted.tree {
			if containsWord(content, word) {
				return fmt.Sprintf("the old name is still used\n%s in %s", word, name)
			}
		}
	}
	return ""
}

func containsWord(text, word string) bool {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`).MatchString(text)
}

// gradeToolCalls allows leading read-only calls; the first other call must be the expected one.
func (t Task) gradeToolCalls(calls []event.ToolCall) string {
	switch {
	case len(t.expectedTools) == 0, t.expectedTools[0] == "none" && len(calls) == 0:
		return ""
	case t.expectedTools[0] == "none":
		return "unexpected tool call\n" + calls[0].Name
	}
	for _, call := range calls {
		if slices.Contains(t.expectedTools, call.Name) {
			for _, pattern := range t.argumentPatterns {
				if !regexp.MustCompile(pattern).Match(call.Arguments) {
					return "wrong arguments\n" + string(call.Arguments)
				}
			}
			return ""
		}
		if !slices.Contains([]string{"read_file", "list_files", "search"}, call.Name) {
			return "wrong tool\n" + call.Name
		}
	}
	return "the tool was not called"
}
