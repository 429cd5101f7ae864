package verify

import (
	"os"
	"path/filepath"
	"testing"

	"miniclaude/gitops/gittest"
)

func TestDetectCommand(t *testing.T) {
	programs := t.TempDir()
	for _, name := range []string{"go", "npm", "pnpm", "python3", "make", "uv", "poetry", "yarn", "sh"} {
		if err := os.WriteFile(filepath.Join(programs, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const scripts = "\uFEFF" + `{"scripts": {"test": "node --test"}}`
	for _, c := range []struct {
		files            map[string]string
		prefix, expected string
	}{
		{map[string]string{"go.mod": ""}, "", "go test ./..."},
		{map[string]string{"Cargo.toml": ""}, "", ""}, // cargo is not installed
		{map[string]string{"package.json": scripts}, "", "npm run test"},
		{map[string]string{"package.json": scripts, "pnpm-lock.yaml": ""}, "", "pnpm run test"},
		{map[string]string{"package.json": `{"scripts": {"test": "echo no test specified"}}`}, "", ""},
		{map[string]string{"a.py": ""}, "", ""},
		{map[string]string{"test_a.py": ""}, "", "python3 -B -m unittest"},
		{map[string]string{"tests/test_a.py": ""}, "tests/", "python3 -B -m unittest discover -s tests"},
		{map[string]string{"Makefile": "all:\r\ntest: all\r\n"}, "", "make test"},
		{map[string]string{"go.mod": "", "tool/go.mod": ""}, "tool/", "cd ./tool && go test ./..."},
		{map[string]string{"go.mod": "", "web/package.json": scripts}, "web/", "cd ./web && npm run test"},
		{map[string]string{"package.json": scripts, "ui/package.json": scripts, "yarn.lock": ""}, "ui/", "yarn run test"},
		{map[string]string{"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "", "libs/ui/package.json": scripts}, "libs/ui/", "cd ./libs/ui && pnpm run test"},
		{map[string]string{"package.json": `{"packageManager": "yarn@4.1.0"}`, "ui/package.json": scripts}, "ui/", "cd ./ui && yarn run test"},
		{map[string]string{"package.json": `{"workspaces": ["ui"]}`, "ui/package.json": scripts}, "", "npm run test --workspaces --if-present"},
		{map[string]string{"package.json": `{"workspaces": ["ui"]}`, "ui/package.json": "{}"}, "", ""},
		{map[string]string{"test_a.py": "", "venv/bin/python": ""}, "", "venv/bin/python -B -m unittest"},
		{map[string]string{"a/b/tests/test_a.py": "", ".venv/bin/python": "", ".venv/bin/pytest": ""}, "a/", "cd ./a && ../.venv/bin/python -B -m pytest -q"},
		{map[string]string{"test_a.py": "", "uv.lock": `name = "pytest"`}, "", "uv run --frozen --offline python -B -m pytest -q"},
		{map[string]string{"test_a.py": "", "poetry.lock": ""}, "", "poetry run python -B -m unittest"},
		{map[string]string{"pom.xml": "", "mvnw": "", "core/pom.xml": ""}, "core/", "sh mvnw --batch-mode --quiet --offline --fail-at-end test"},
		{map[string]string{"gradlew": "", "app/build.gradle": ""}, "app/", "sh gradlew --quiet --offline --continue test"},
		{map[string]string{"a $b/go.mod": "", "a $b/c/d": ""}, "a $b/c/", "cd './a $b' && go test ./..."},
	} {
		t.Run(c.expected, func(t *testing.T) {
			r := gittest.NewRepo(t, c.files)
			r.Prefix = c.prefix
			t.Setenv("PATH", programs)
			if actual := DetectCommand(r); actual != c.expected {
				t.Errorf("files %v: unexpected command %q", c.files, actual)
			}
		})
	}
}
