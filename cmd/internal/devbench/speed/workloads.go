//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// targetPath exists in every generated repository. It is the file that is read, edited and blamed.
const targetPath = "orders/price.go"

// workload is a repository generator and the tool calls to run before standardCalls.
type workload struct {
	name     string
	generate func(*fastImportStream) error
	calls    []reply
}

func listWorkloads() []workload {
	var manyWrites []reply
	for i := range 1000 {
		manyWrites = append(manyWrites, newToolCall("write_file", "path", fmt.Sprintf("note-%d.txt", i), "content", fmt.Sprintln("note", i)))
	}
	return []workload{
		{"tiny", newProjectGenerator(10), nil},
		{"go-source", generateGoSourceTree, nil},
		{"500k-files", newProjectGenerator(500_000), nil},
		{"100k-commits", newHistoryGenerator(100_000), nil},
		{"1000-steps", newProjectGenerator(10), manyWrites},
		{"10k-line-diff", newLargeFileGenerator(5000), []reply{newToolCall("run_command", "command", "sed -i s/amount/value/ "+targetPath)}},
		{"10MB-file", newLargeFileGenerator(125_000), nil},
	}
}

// fastImportStream is input for git fast-import.
type fastImportStream struct {
	bytes.Buffer
	commitCount int
}

func (s *fastImportStream) writeCommit() {
	s.commitCount++
	fmt.Fprintf(s, "commit refs/heads/main\ncommitter Test <test@example.com> %d +0000\n", 1_600_000_000+60*s.commitCount)
	s.writeData(fmt.Sprintf("Change %d", s.commitCount))
}

func (s *fastImportStream) writeFile(path, content string) {
	fmt.Fprintf(s, "M 100644 inline %s\n", path)
	s.writeData(content)
}

func (s *fastImportStream) writeData(content string) {
	fmt.Fprintf(s, "data %d\n%s\n", len(content), content)
}

const targetHeader = "package orders\n\n// needle marks the place to search for and to edit.\n"

// generateSourceFile returns a small Go file that references file number+1.
func generateSourceFile(number, version int) (path, content string) {
	nouns := strings.Fields("account basket client delivery event filter group header invoice journal key ledger message network option payment queue")
	noun := nouns[number%len(nouns)]
	path = fmt.Sprintf("area%d/part%d/%s%d.go", number/2500, number/50%50, noun, number)
	return path, fmt.Sprintf("package part\n\n// Count%[1]d counts each %[2]s.\nfunc Count%[1]d(%[2]ss []string) int {\n\treturn len(%[2]ss) + Count%[3]d(nil) + %[4]d\n}\n",
		number, noun, number+1, version)
}

func newProjectGenerator(fileCount int) func(*fastImportStream) error {
	return func(s *fastImportStream) error {
		s.writeCommit()
		s.writeFile(targetPath, targetHeader)
		for number := range fileCount - 1 {
			s.writeFile(generateSourceFile(number, 0))
		}
		return nil
	}
}

// newHistoryGenerator changes one file per commit, and targetPath in every hundredth commit.
func newHistoryGenerator(commitCount int) func(*fastImportStream) error {
	return func(s *fastImportStream) error {
		content := targetHeader
		for i := range commitCount {
			s.writeCommit()
			s.writeFile(generateSourceFile(i%1000, i))
			if i%100 == 0 {
				content += fmt.Sprintf("const rate%d = %d\n", i, i)
				s.writeFile(targetPath, content)
			}
		}
		return nil
	}
}

// newLargeFileGenerator fills targetPath with lineCount lines of 80 bytes.
func newLargeFileGenerator(lineCount int) func(*fastImportStream) error {
	return func(s *fastImportStream) error {
		var content strings.Builder
		for i := range lineCount {
			fmt.Fprintf(&content, "func Price%06d(amount int) int { return %06d } // one of very many like it.\n", i, i)
		}
		s.writeCommit()
		s.writeFile(targetPath, targetHeader+content.String())
		return nil
	}
}

// generateGoSourceTree imports the installed Go source tree, including tests and test data.
func generateGoSourceTree(s *fastImportStream) error {
	root, err := runCommand("", "", "go", "env", "GOROOT")
	if err != nil {
		return err
	}
	s.writeCommit()
	s.writeFile(targetPath, targetHeader)
	tree := os.DirFS(strings.TrimSpace(root))
	return fs.WalkDir(tree, "src", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		s.writeFile(path, string(content))
		return err
	})
}

// ensureRepository returns the workload's repository directory, generating it if necessary.
func (b benchmark) ensureRepository(input workload) (string, error) {
	directory := filepath.Join(b.workDirectory, input.name)
	markerPath := filepath.Join(directory, ".git", "generated")
	if _, err := os.Stat(markerPath); err == nil {
		return directory, nil
	}
	log.Printf("%s: generating", input.name)
	var s fastImportStream
	if err := input.generate(&s); err != nil {
		return "", err
	}
	if err := os.RemoveAll(directory); err != nil {
		return "", err
	}
	const script = `git init -q -b main "$0" && cd "$0" && git fast-import --quiet && git tag start &&
		git reset -q --hard && echo '.aider*' >.git/info/exclude && sleep 1 && git status --short`
	if _, err := runCommand("", s.String(), "sh", "-c", script, directory); err != nil {
		return "", err
	}
	return directory, os.WriteFile(markerPath, nil, 0o644)
}

// resetRepository restores a generated repository to the start tag and deletes all session data.
func resetRepository(directory string) error {
	const script = `rm -rf note-*.txt .git/miniclaude .git/index.lock && git checkout -q -f -B main start &&
		git for-each-ref --format='delete %(refname)' refs/miniclaude refs/notes refs/heads/mc | git update-ref --stdin`
	_, err := runCommand(directory, "", "sh", "-c", script)
	return err
}
