package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
)

// A scannedFile is the result of scanning one file.
type scannedFile struct {
	path           string
	size           int64
	lines          int
	isMissing      bool   // tracked, but not on disk
	unreadReason   string // why the content was not read
	generated      bool
	credentials    bool // has a credentials file name, but matches no secret pattern
	isEntryPoint   bool
	hasInlineTests bool
	secrets        []secrets.Match
}

func (f *scannedFile) isFirstParty() bool {
	return !f.generated && !filetype.IsVendored(f.path) && !filetype.IsLockFile(f.path)
}

// isProductionCode reports whether name is not a test, fixture or example.
func isProductionCode(name string) bool {
	return !filetype.IsTest(name) && !filetype.IsFixture(name) && !isExample(name)
}

// isExample reports whether name is in a directory of examples. Below a source
// root of Java or Kotlin, only "examples" counts, since com/example is a common package.
func isExample(name string) bool {
	for directory := range strings.SplitSeq(strings.ToLower(path.Dir(name)), "/") {
		switch strings.TrimSuffix(strings.Trim(directory, "_"), "s") {
		case "example", "sample", "demo":
			return true
		case "java", "kotlin", "com", "org":
			return strings.Contains(name, "/examples/")
		}
	}
	return false
}

func (f *scannedFile) isTest() bool {
	return filetype.IsTest(f.path) && f.isFirstParty() && !filetype.IsFixture(f.path)
}

func scanFiles(ctx context.Context, repo *gitops.Repo) ([]*scannedFile, error) {
	paths, err := repo.ListFiles()
	if err != nil {
		return nil, fmt.Errorf("cannot list the files: %w", err)
	}
	files := make([]*scannedFile, len(paths))
	for i, name := range paths {
		files[i] = &scannedFile{path: name}
	}
	reader := repomap.NewReader(repo.Root)
	reader.AllowCredentials = true
	gitops.RunInParallel(files, func(f *scannedFile) {
		if ctx.Err() == nil {
			f.scanFile(reader)
		}
	})
	return slices.DeleteFunc(files, func(f *scannedFile) bool { return f.isMissing }), ctx.Err()
}

func (f *scannedFile) scanFile(reader *repomap.Reader) {
	data, size, err := reader.ReadFile(f.path, filetype.LargeFileBytes)
	f.size = size
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.isMissing = true
	case err != nil:
		f.unreadReason = formatErrorWithoutPath(err)
	case !gitops.IsBinary(data):
		f.analyzeText(string(data))
	default:
		if text := gitops.DecodeText(data); !gitops.IsBinary(text) { // UTF-16
			f.analyzeText(text)
		}
	}
	f.credentials = err == nil && len(f.secrets) == 0 && secrets.IsCredentialFile(f.path) && canContainSecret(data)
}

// canContainSecret returns false for harmless credentials files, such as an .npmrc with only settings.
func canContainSecret(data []byte) bool {
	text := strings.ToLower(gitops.DecodeText(data))
	return !strings.HasPrefix(text, "-----begin certificate") &&
		slices.ContainsFunc([]string{"\x00", "pass", "secret", "token", "key", "auth", ":"}, func(marker string) bool { return strings.Contains(text, marker) })
}

// formatErrorWithoutPath omits the absolute path, which differs between clones.
func formatErrorWithoutPath(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}

func (f *scannedFile) analyzeText(text string) {
	if f.lines = strings.Count(text, "\n"); text != "" && !strings.HasSuffix(text, "\n") {
		f.lines++
	}
	hasText := func(part string) bool { return strings.Contains(text, part) }
	f.generated, f.secrets = filetype.IsGenerated(f.path, text), secrets.FindMatches(text)
	if len(f.secrets) > 0 && hasText(filetype.AllowMarker) {
		lines := strings.Split(text, "\n")
		f.secrets = slices.DeleteFunc(f.secrets, func(m secrets.Match) bool { return strings.Contains(lines[m.Line-1], filetype.AllowMarker) })
	}
	switch filetype.DetectLanguage(f.path) {
	case "Go":
		f.isEntryPoint = hasText("\nfunc main() {") && hasText("package main") && !hasText("//go:build ignore")
	case "Rust":
		f.isEntryPoint = (path.Base(f.path) == "main.rs" || path.Base(path.Dir(f.path)) == "bin") && hasText("fn main(")
		f.hasInlineTests = hasText("#[test]") || hasText("#[cfg(test)]")
	case "Python":
		f.isEntryPoint = path.Base(f.path) == "__main__.py" || hasText("\nif __name__ == ")
	case "Java", "C#":
		f.isEntryPoint = hasText("static void main(") || hasText("static void Main(")
	case "C", "C++", "Kotlin":
		f.isEntryPoint = hasText("\nint main(") || hasText("\nfun main(")
	case "PHP", "JavaScript":
		f.isEntryPoint = slices.Contains([]string{"index.php", "public/index.php", "index.js", "server.js"}, f.path)
	case "":
		directory := path.Base(path.Dir(f.path))
		f.isEntryPoint = f.path == "config.ru" || (directory == "bin" || directory == "exe") && strings.HasPrefix(text, "#!")
	}
}

func readText(reader *repomap.Reader, name string) (string, error) {
	data, _, err := reader.ReadFile(name, filetype.LargeFileBytes)
	return gitops.DecodeText(data), err
}
