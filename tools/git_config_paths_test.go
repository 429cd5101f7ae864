package tools

import (
	"testing"

	"miniclaude/gitops/gittest"
)

func TestSandboxedCommandCannotCreateConfigInclude(t *testing.T) {
	f := newSandboxedFixture(t, fileContents{"inactive.cfg": "[include]\npath = nested.cfg\n", "empty.cfg": ""})
	for _, target := range []string{"../local.cfg", "../new/directory/local.cfg", "../empty.cfg", "../link.cfg"} {
		gittest.RunGit(t, f.repo, "config", "--add", "include.path", target)
	}
	gittest.RunGit(t, f.repo, "config", "includeIf.onbranch:release.path", "../inactive.cfg")
	f.createSymlink("target.cfg", "link.cfg")
	for _, name := range []string{"local.cfg", "new/directory/local.cfg", "empty.cfg", "link.cfg", "target.cfg", "inactive.cfg", "nested.cfg"} {
		f.assertFailure("exit status", "run_command", "command", "mkdir -p new/directory; rm -f "+name+"; printf '[a]\\nb=1\\n' | tee "+name)
	}
	f.assertApproval("takes its settings", "write_file", "path", "local.cfg", "content", "[a]\n")
	f.requireSuccess("run_command", "command", "git status && touch ordinary")
	assertEqual(t, gittest.RunGit(t, f.repo, "status", "--porcelain"), "?? link.cfg\n?? ordinary")
	if f.isExistingPath("new") {
		t.Error("the placeholder directory new was not removed")
	}
}

func TestConfigAndHooksAddedDuringSessionAreProtected(t *testing.T) {
	f := newSandboxedFixture(t, fileContents{"first.cfg": "", "second.cfg": "", "hooks/pre-commit": "", "script.sh": ""})
	assertProtected := func(name string) {
		t.Helper()
		f.assertFailure("exit status", "run_command", "command", "echo '#' | tee "+name)
		f.assertApproval("takes its settings", "delete_file", "path", name)
	}
	f.requireSuccess("run_command", "command", "touch first.cfg")
	gittest.RunGit(t, f.repo, "config", "include.path", "../first.cfg")
	assertProtected("first.cfg")
	gittest.WriteFile(t, f.repo, "first.cfg", "[include]\npath = second.cfg\n")
	assertProtected("second.cfg")
	gittest.RunGit(t, f.repo, "config", "core.hooksPath", "hooks")
	assertProtected("hooks/pre-commit")
	f.createSymlink("../script.sh", "hooks/pre-push")
	assertProtected("script.sh")
}
