// Package filetype classifies paths by language and role: test, vendored, generated or lock file.
package filetype

import (
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
)

const (
	// LargeFileBytes is the size from which a file is too large for a repository.
	LargeFileBytes = 5 << 20
	// AllowMarker on a line marks a secret or conflict marker there as a false positive.
	AllowMarker = "mc:allow"
	// AllowAttribute in .gitattributes does the same for a whole file.
	AllowAttribute = "mc-allow"
)

// IsTest reports whether a slash-separated path follows a common convention for test code.
func IsTest(path string) bool {
	if !IsCode(path) {
		return false
	}
	name := filepath.Base(path)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	return hasAnySuffix(stem, "_test", "_spec", ".test", ".spec", "Test", "Tests") ||
		strings.HasPrefix(stem, "test_") || stem == "test" || stem == "tests" || IsInTestDirectory(path)
}

// IsInTestDirectory reports whether a slash-separated path is under a test directory.
func IsInTestDirectory(path string) bool {
	return isInDirectory(path, "test", "tests", "spec", "__tests__")
}

// IsVendored reports whether a slash-separated path is third-party code.
func IsVendored(path string) bool {
	return isInDirectory(path, "vendor", "node_modules", "third_party", ".venv", "site-packages") || hasAnySuffix(path, ".min.js", ".min.css")
}

// IsFixture reports whether a slash-separated path is input for tests.
func IsFixture(path string) bool {
	return isInDirectory(path, "testdata", "fixtures", "__fixtures__")
}

func isInDirectory(path string, names ...string) bool {
	for {
		directory, rest, found := strings.Cut(path, "/")
		if !found || slices.Contains(names, directory) {
			return found
		}
		path = rest
	}
}

// GetLockFileNames returns the lock files that can pin manifest's dependencies, the most common first.
func GetLockFileNames(manifest string) []string {
	switch manifest {
	case "go.mod":
		return []string{"go.sum", "go.work.sum"}
	case "package.json":
		return []string{"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock"}
	case "pyproject.toml":
		return []string{"uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock", "pixi.lock"}
	case "Cargo.toml":
		return []string{"Cargo.lock"}
	case "Gemfile":
		return []string{"Gemfile.lock"}
	case "composer.json":
		return []string{"composer.lock"}
	}
	return nil
}

// IsLockFile reports whether a package manager wrote the file to pin versions.
func IsLockFile(path string) bool {
	return hasAnySuffix(path, ".lock", ".lockb", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", ".lock.hcl",
		"npm-shrinkwrap.json", "Package.resolved", "pylock.toml", "go.sum", "go.work.sum")
}

var generatedHeaderPattern = lazyregexp.Compile(`(?im)^\s*(//|#|/?\*|--|<!--|;).*(generated\b.*\bdo not (edit|modify)|@generated\b)`)

// IsGenerated reports whether a program wrote the file, by its name, its header or its long lines.
func IsGenerated(path, text string) bool {
	head := text[:min(len(text), 2000)]
	return hasAnySuffix(path, ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", ".snap") ||
		hasAnySuffix(path, ".js", ".mjs", ".css", ".json", ".svg") && len(text) > 1000*(strings.Count(text, "\n")+1) ||
		strings.HasPrefix(text, "version https://git-lfs") ||
		(strings.Contains(head, "enerated") || strings.Contains(head, "GENERATED")) && generatedHeaderPattern().MatchString(head)
}

func hasAnySuffix(path string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(path, suffix) })
}
