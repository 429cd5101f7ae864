package gitops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"
)

const agentName, agentEmail = "Mini-claude", "miniclaude@localhost"

// Committer creates commits as the user. It reads the user's settings once, for any number of commits.
type Committer struct {
	repo                                  *Repo
	hasIdentity, isSigned, isPartialClone bool
	// HasHooks is whether hooks or commit.cleanup could make git commit differ from CommitWithoutHooks.
	HasHooks bool
}

// NewCommitter reads the settings of the repository as they are now.
func (r *Repo) NewCommitter() *Committer {
	c := &Committer{repo: r}
	hasSetting := func(pattern string) bool {
		values, _ := r.RunGit("config", "--get-regexp", pattern) // exits with 1 if no key matches
		return values != ""
	}
	RunInParallel([]func(){
		func() { _, err := r.RunGit("var", "GIT_COMMITTER_IDENT"); c.hasIdentity = err == nil },
		func() { value, _ := r.RunGit("config", "--type=bool", "commit.gpgSign"); c.isSigned = value == "true" },
		func() { c.HasHooks = hasSetting(`^(hook\.|commit\.cleanup$)`) || r.hasCommitHookFiles() },
		func() { c.isPartialClone = hasSetting(`^(extensions\.partialclone|remote\..*\.promisor)$`) },
	}, func(readSetting func()) { readSetting() })
	return c
}

// newUserCommand returns a git command in r with the user's environment, for their hooks and signing program.
// If git has no committer identity, it uses agentName and agentEmail.
func (c *Committer) newUserCommand(r *Repo, input string, args ...string) *exec.Cmd {
	settings := []string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	if !c.hasIdentity {
		settings = append(settings, "-c", "user.name="+agentName, "-c", "user.email="+agentEmail)
	}
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = r.Root, r.buildEnvironment(), strings.NewReader(input)
	if c.isPartialClone {
		cmd.Env = append(cmd.Env, disableProtocolsEnv) // only in partial clones, because it also restricts hooks
	}
	cmd.WaitDelay = time.Second // a hook or signing agent may leave a process that keeps the pipes open
	return cmd
}

// CommitTree creates a commit as the user, signed if commit.gpgSign is set, without running hooks.
// A non-nil author is preserved, as in a rebase. Zero IDs in parents are skipped.
func (c *Committer) CommitTree(tree ID, message string, author *object.Signature, parents ...ID) (ID, error) {
	args := []string{"commit-tree", tree.String()}
	for _, parent := range parents {
		if !parent.IsZero() {
			args = append(args, "-p", parent.String())
		}
	}
	if c.isSigned {
		args = append(args, "-S")
	}
	cmd := c.newUserCommand(c.repo, message, args...)
	if !c.isSigned {
		cmd.WaitDelay = 0 // no other process inherits the pipes, and on a loaded machine the delay can expire before they are read
	}
	if author != nil {
		cmd.Env = append(cmd.Env, "GIT_AUTHOR_NAME="+author.Name, "GIT_AUTHOR_EMAIL="+author.Email,
			fmt.Sprintf("GIT_AUTHOR_DATE=@%d %s", author.When.Unix(), author.When.Format("-0700")))
	}
	out, err := CaptureOutput(cmd)
	commit := ParseID(out)
	if errors.Is(err, exec.ErrWaitDelay) && !commit.IsZero() {
		return commit, nil
	}
	return commit, err
}

func (r *Repo) hasCommitHookFiles() bool {
	dir, err := r.GetHooksDirectory()
	return err != nil || slices.ContainsFunc([]string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}, func(hook string) bool {
		matches, _ := fs.Glob(os.DirFS(dir), hook+"*") // Windows adds .exe
		return slices.ContainsFunc(matches, func(name string) bool { return !strings.HasSuffix(name, ".sample") })
	})
}

// CommitWithoutHooks calls CommitTree after normalising the whitespace in message as git commit does.
func (c *Committer) CommitWithoutHooks(tree, parent ID, message string) (ID, error) {
	cmd := c.repo.NewCommand(context.Background(), "stripspace")
	cmd.Stdin = strings.NewReader(message)
	message, err := CaptureOutput(cmd)
	if err != nil {
		return ID{}, err
	}
	return c.CommitTree(tree, message+"\n", nil, parent)
}

// CommitWithHooks runs git commit for tree on top of parent and writes the hooks' output to output.
// It uses the real work tree with a temporary HEAD and index, so branches and
// staged changes are unaffected, whether the hooks pass or fail.
func (c *Committer) CommitWithHooks(tree, parent ID, message string, output io.Writer) (ID, error) {
	r := c.repo
	dir, err := r.CreateTempDirectory()
	if err != nil {
		return ID{}, err
	}
	defer os.RemoveAll(dir)
	tempRepo := &Repo{Root: r.Root, GitDir: dir, locationEnv: []string{
		"GIT_DIR=" + dir, "GIT_WORK_TREE=" + r.Root, "GIT_INDEX_FILE=" + filepath.Join(dir, "index")}}
	const unbornRef = "refs/worktree/land"
	files := map[string]string{"commondir": r.CommonDir + "\n", "HEAD": "ref: " + unbornRef + "\n"}
	if config, err := os.ReadFile(filepath.Join(r.GitDir, "config.worktree")); err == nil {
		files["config.worktree"] = string(config)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
			return ID{}, err
		}
	}
	if err := os.Mkdir(filepath.Join(dir, "reftable"), 0o777); err != nil {
		return ID{}, err
	}
	if parent.IsZero() {
		err = tempRepo.runWriteCommand("", "symbolic-ref", "HEAD", unbornRef)
	} else {
		err = tempRepo.SetHead(Head{Commit: parent}, "miniclaude: land")
	}
	if err != nil {
		return ID{}, err
	}
	// Starting from the real index reuses its stat cache, so git does not re-read every file.
	if err := r.runWriteCommand("", "-c", "core.splitIndex=false", "read-tree", "--reset", "-i", "--index-output="+filepath.Join(dir, "index"), tree.String()); err != nil {
		return ID{}, err
	}
	cmd := c.newUserCommand(tempRepo, message, "commit", "--quiet", "--file=-")
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return ID{}, fmt.Errorf("git commit or a hook refused the commit (%w), so nothing was landed: fix the reported errors and land again", err)
	}
	out, err := tempRepo.RunGit("rev-parse", "HEAD")
	return ParseID(out), err
}
