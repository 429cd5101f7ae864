package reviews

import (
	"context"
	"embed"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"miniclaude/gitops"

	"github.com/rogpeppe/go-internal/txtar"
)

//go:embed open.txtar frozen.txtar
var archives embed.FS

// A change is one commit to one file.
type change struct {
	name, path, message string
	before, after       string
	bugLines            []string // the trimmed lines that introduce the bug; nil in a clean change
	base, tip           gitops.ID
}

// loadChanges returns two changes for each entry of set: one clean, one with the bug.
func loadChanges(set string) ([]change, error) {
	data, err := archives.ReadFile(set + ".txtar")
	if err != nil {
		return nil, fmt.Errorf("unknown set %q; use open or frozen", set)
	}
	var changes []change
	for _, entry := range txtar.Parse(data).Files {
		changes = append(changes, parseChange(set, entry, false), parseChange(set, entry, true))
	}
	return changes, nil
}

// parseChange parses a one-line commit message, then a whole file as a diff with
// three extra prefixes: '=' is added only by the clean change; '!' is added, and 'x'
// removed, only by the buggy one.
func parseChange(set string, entry txtar.File, buggy bool) change {
	message, diff, _ := strings.Cut(string(entry.Data), "\n")
	c := change{name: set + "/" + entry.Name + "/clean", path: entry.Name, message: message}
	afterPrefixes := " +=x"
	if buggy {
		c.name, afterPrefixes = set+"/"+entry.Name+"/bug", " +!"
	}
	for line := range strings.Lines(diff) {
		prefix, text := line[:1], line[1:]
		if strings.Contains(" -x", prefix) {
			c.before += text
		}
		if strings.Contains(afterPrefixes, prefix) {
			c.after += text
		}
		if buggy && strings.Contains("!x", prefix) {
			c.bugLines = append(c.bugLines, strings.TrimSpace(text))
		}
	}
	return c
}

// buildFastImportStream returns git fast-import input that creates, for each change, a branch
// named by its index, with the old file in one commit and the new file in the next.
func buildFastImportStream(changes []change) string {
	var stream strings.Builder
	for i, c := range changes {
		for _, content := range []string{c.before, c.after} {
			fmt.Fprintf(&stream, "commit refs/heads/%d\ncommitter Test <test@example.com> 0 +0000\ndata %d\n%s\nM 644 inline %s\ndata %d\n%s\n",
				i, len(c.message), c.message, c.path, len(content), content)
		}
	}
	return stream.String()
}

// createRepository commits each of changes to a new repository in directory, and sets its base and tip.
func createRepository(ctx context.Context, directory string, changes []change) (*gitops.Repo, error) {
	for _, args := range [][]string{{"init", "--quiet", "--template=", "--object-format=sha1"}, {"fast-import", "--quiet"}} {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Env, cmd.Stdin = directory, gitops.GetSubprocessEnv(), strings.NewReader(buildFastImportStream(changes))
		if _, err := gitops.CaptureOutput(cmd); err != nil {
			return nil, err
		}
	}
	repo, err := gitops.Open(directory)
	for i := 0; i < len(changes) && err == nil; i++ {
		if changes[i].tip, err = repo.ResolveRevision(gitops.BranchRefPrefix + strconv.Itoa(i)); err == nil {
			changes[i].base, err = repo.ResolveRevision(changes[i].tip.String() + "^")
		}
	}
	return repo, err
}
