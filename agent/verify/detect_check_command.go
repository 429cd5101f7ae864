package verify

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	shell "mvdan.cc/sh/v3/syntax"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
)

// DetectCommand returns the shell command that runs the project's tests from the work tree root. It searches
// the root, then each directory down to the current one; the outermost project of a kind covers those inside it.
// It returns "" if there is no command or its program is not installed.
func DetectCommand(r *gitops.Repo) string {
	root := project{reader: repomap.NewReader(r.Root), root: r.Root, path: "."}
	current, command, coveredManifests := root, "", map[string]bool{}
	for name := range strings.SplitSeq(r.Prefix, "/") {
		found := current.detectRunner()
		// go test ./... does not descend into another module.
		isSeparateProject := found.manifest == "go.mod" || found.manifest != "" && !coveredManifests[found.manifest]
		if found.command != "" && (command == "" || isSeparateProject) {
			command, coveredManifests[found.manifest] = current.prefixDirectory(found.command), true
		}
		current.path = path.Join(current.path, name)
	}
	if command == "" {
		return root.detectWorkspaceCommand()
	}
	return command
}

// A project is a directory that may contain a manifest.
type project struct {
	reader *repomap.Reader
	root   string // of the work tree
	path   string // relative to root
}

// A runner is a candidate test command.
type runner struct {
	isApplicable bool
	manifest     string // identifies the kind of project; "" if only the file names suggest the command
	command      string
}

func (p project) prefixDirectory(command string) string {
	if p.path == "." {
		return command
	}
	quoted, err := shell.Quote("./"+p.path, shell.LangPOSIX)
	if err != nil {
		return ""
	}
	return "cd " + quoted + " && " + command
}

func (p project) listFiles(patterns ...string) (names []string) {
	directory := os.DirFS(filepath.Join(p.root, p.path))
	for _, pattern := range patterns {
		matches, _ := fs.Glob(directory, pattern) // the patterns are constant and valid
		names = append(names, matches...)
	}
	return names
}

func (p project) hasFile(patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return len(p.listFiles(pattern)) > 0 })
}

// readFileText returns "" for an unreadable file, which then matches no command.
func (p project) readFileText(name string) string {
	data, _, _ := p.reader.ReadPrefix(path.Join(p.path, name), 4<<20)
	return gitops.DecodeText(data)
}

// listAncestors returns p and its parent directories up to the root, nearest first.
func (p project) listAncestors() []project {
	ancestors := []project{p}
	for p.path != "." {
		p.path = path.Dir(p.path)
		ancestors = append(ancestors, p)
	}
	return ancestors
}

func (p project) detectRunner() runner {
	const mavenArguments, gradleArguments = " --batch-mode --quiet --offline --fail-at-end test", " --quiet --offline --continue test"
	makefile := "\n" + p.readFileText("Makefile")
	pythonManifest, pythonCommand := "", p.detectPythonCommand()
	if p.hasFile("pyproject.toml", "setup.py", "setup.cfg") {
		pythonManifest = "pyproject.toml"
	}
	for _, candidate := range []runner{
		{p.hasFile("go.mod"), "go.mod", "go test ./..."},
		{strings.Contains(p.readFileText("Cargo.toml"), "[workspace]"), "Cargo.toml", "cargo test --workspace"},
		{p.hasFile("Cargo.toml"), "Cargo.toml", "cargo test"},
		{p.hasTestScript("package.json"), "package.json", p.detectPackageManager() + " run test"},
		{p.hasTestScript("composer.json"), "composer.json", "composer test"},
		{p.hasFile("mvnw"), "pom.xml", "sh mvnw" + mavenArguments},
		{p.hasFile("pom.xml"), "pom.xml", "mvn" + mavenArguments},
		{p.hasFile("gradlew"), "build.gradle", "sh gradlew" + gradleArguments},
		{p.hasFile("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"), "build.gradle", "gradle" + gradleArguments},
		{p.hasFile("mix.exs"), "mix.exs", "mix test"},
		{p.hasFile("Gemfile") && p.hasFile("spec"), "Gemfile", "bundle exec rspec"},
		{p.hasFile("Gemfile") && p.hasFile("Rakefile"), "Gemfile", "bundle exec rake test"},
		{pythonCommand != "", pythonManifest, pythonCommand},
		{strings.Contains(makefile, "\ntest:"), "", "make test"},
		{strings.Contains(makefile, "\ncheck:"), "", "make check"},
		{p.hasFile("*.test.js", "*.test.mjs", "test/*.test.js", "test/*.test.mjs"), "", "node --test"},
	} {
		program, _, _ := strings.Cut(candidate.command, " ")
		if candidate.isApplicable && (strings.Contains(program, "/") || isInstalled(program)) {
			return candidate
		}
	}
	return runner{}
}

type packageManifest struct {
	Scripts        struct{ Test json.RawMessage }
	Workspaces     json.RawMessage
	PackageManager string
}

func (p project) readPackageManifest(name string) (manifest packageManifest) {
	_ = json.Unmarshal([]byte(p.readFileText(name)), &manifest) // an invalid manifest has no script
	return manifest
}

func (p project) hasTestScript(name string) bool {
	script := string(p.readPackageManifest(name).Scripts.Test)
	return len(script) > len(`""`) && script != "null" && !strings.Contains(script, "no test specified") // the default of npm init
}

// detectPackageManager looks in the parent directories too, where a workspace has its lock file.
func (p project) detectPackageManager() string {
	for _, directory := range p.listAncestors() {
		declared, _, _ := strings.Cut(directory.readPackageManifest("package.json").PackageManager, "@")
		switch {
		case slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, declared):
			return declared
		case directory.hasFile("pnpm-lock.yaml", "pnpm-workspace.yaml"):
			return "pnpm"
		case directory.hasFile("yarn.lock"):
			return "yarn"
		case directory.hasFile("bun.lock", "bun.lockb"):
			return "bun"
		case directory.hasFile("package-lock.json"):
			return "npm"
		}
	}
	return "npm"
}

// detectWorkspaceCommand returns the command that runs the test script of each package of a workspace.
func (p project) detectWorkspaceCommand() string {
	if !p.hasFile("pnpm-workspace.yaml") && p.readPackageManifest("package.json").Workspaces == nil {
		return ""
	}
	manager := p.detectPackageManager()
	isTestedPackage := func(name string) bool { return !strings.Contains(name, "node_modules/") && p.hasTestScript(name) }
	switch {
	case !isInstalled(manager) || !slices.ContainsFunc(p.listFiles("*/package.json", "*/*/package.json"), isTestedPackage):
		return ""
	case manager == "pnpm":
		return "pnpm --recursive --no-bail --workspace-concurrency=1 run test"
	case manager == "bun":
		return "bun run --filter '*' test"
	case manager == "yarn" && p.hasFile(".yarnrc.yml"):
		return "yarn workspaces foreach --all run test"
	case manager == "yarn":
		return "yarn workspaces run test"
	}
	return "npm run test --workspaces --if-present"
}

// detectPythonInterpreter returns the command that starts the project's Python, and whether pytest is installed there.
func (p project) detectPythonInterpreter() (python string, hasPytest bool) {
	for depth, directory := range p.listAncestors() {
		for _, scripts := range []string{".venv/bin/", "venv/bin/", "env/bin/", ".venv/Scripts/", "venv/Scripts/"} {
			if directory.hasFile(scripts+"python", scripts+"python.exe") {
				return strings.Repeat("../", depth) + scripts + "python", directory.hasFile(scripts+"pytest", scripts+"pytest.exe")
			}
		}
		for _, manager := range []struct{ program, lockFile, command string }{
			{"uv", "uv.lock", "uv run --frozen --offline python"},
			{"poetry", "poetry.lock", "poetry run python"},
		} {
			if directory.hasFile(manager.lockFile) && isInstalled(manager.program) {
				return manager.command, strings.Contains(directory.readFileText(manager.lockFile), `name = "pytest"`)
			}
		}
	}
	return "python3", isInstalled("pytest")
}

// detectPythonCommand requires test files, since both runners fail without any.
// -B keeps bytecode out of the work tree.
func (p project) detectPythonCommand() string {
	if !p.hasFile("test_*.py", "*_test.py", "*/test_*.py", "*/*_test.py", "*/*/test_*.py") {
		return ""
	}
	python, hasPytest := p.detectPythonInterpreter()
	switch {
	case hasPytest:
		return python + " -B -m pytest -q"
	case p.hasFile("test_*.py", "*/__init__.py") && !p.hasFile("tests/test_*.py") || p.hasFile("tests/__init__.py"):
		return python + " -B -m unittest"
	case p.hasFile("tests/test_*.py"):
		return python + " -B -m unittest discover -s tests"
	}
	return ""
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
