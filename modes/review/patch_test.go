package review

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

func FuzzParsePatch(f *testing.F) {
	f.Add("diff --git a/a b/a\nindex 1..2 100644\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+c\n")
	f.Add("diff --git \"a/\\303\" b/c\nrename from \"\\303\"\nrename to c\n@@ -3 +2,0 @@\n-x\n* Unmerged path d\n")
	f.Fuzz(func(t *testing.T, patch string) {
		files, err := parsePatch(patch)
		if err != nil {
			return
		}
		for _, file := range files {
			for _, change := range file.changes {
				if change.line < 1 || change.sign == '-' && change.oldLine < 1 {
					t.Fatalf("diff line %+v has a line number below 1", change)
				}
			}
		}
	})
}

func TestParsePatchRejectsMalformedHunk(t *testing.T) {
	for _, hunk := range []string{"@@ -1,2 +1,2 @@\n-a\n", "@@ -x +1 @@\n+a\n", "@@ -1 +1 @@\n?a\n", "@@ \n"} {
		if _, err := parsePatch("diff --git a/a b/a\n" + hunk); err == nil {
			t.Errorf("expected an error for hunk %q", hunk)
		}
	}
}

// For any edit, budget and diff implementation, the changes transform the old text
// into the new, and each is in exactly one part or reported as too long.
func TestSplitDiffCoversEveryChangedLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pool := []string{"", "func f() {", "}", "\treturn err", "++ b/x", "-- a/x", "@@ -1 +1 @@", "diff --git a/x b/x", `\ No newline`, strings.Repeat("long ", 60)}
	generateLine := func() string { return pool[random.IntN(len(pool))] + strings.Repeat("!", random.IntN(3)) }
	before, after := map[string]string{}, map[string]string{}
	for i := range 60 {
		name := fmt.Sprintf("f%d.go", i)
		for range random.IntN(80) {
			text := generateLine() + "\n"
			before[name] += text
			after[name] += []string{"", generateLine() + "\n", text + generateLine() + "\n", text}[min(random.IntN(20), 3)]
		}
		before[name], after[name] = before[name]+"end\n", "start\n"+after[name]+"end\n"
	}
	repo := gittest.NewRepo(t, before)
	commitFiles(t, repo, "Edit", after)
	r := runChecksOnRange(t, repo, "HEAD")
	if len(r.files) != len(after) {
		t.Fatalf("%d of %d files were read: %+v", len(r.files), len(after), r.Unreviewed)
	}
	for _, byGit := range r.files {
		byGo := &changedFile{path: byGit.path, needsDiff: true, lines: byGit.lines}
		if err := byGo.loadChangedLines(before[byGit.path], after[byGit.path]); err != nil {
			t.Fatal(err)
		}
		for _, f := range []*changedFile{byGit, byGo} {
			if actual := applyChanges(before[f.path], f.changes); actual != after[f.path] {
				t.Fatalf("applying the changes of %s does not produce the new text:\n%s", f.path, gitops.FormatDiff(f.path, []byte(after[f.path]), []byte(actual)))
			}
			budget := 30 + random.IntN(300)
			parts, seen := splitDiff(f, budget)
			for _, p := range parts {
				if countTokens(p.lines...) > budget {
					t.Fatalf("a part of %s exceeds %d tokens", f.path, budget)
				}
				seen = append(seen, slices.DeleteFunc(slices.Clone(p.lines), func(r diffLine) bool { return !r.isChanged() })...)
			}
			if len(seen) != len(f.changes) || slices.ContainsFunc(f.changes, func(r diffLine) bool { return !slices.Contains(seen, r) }) {
				t.Fatalf("%s has %d changed lines, but its parts have %d", f.path, len(f.changes), len(seen))
			}
		}
	}
}

func applyChanges(before string, changes []diffLine) string {
	lines := strings.SplitAfter(before, "\n")
	for _, r := range slices.Backward(changes) {
		if r.sign == '-' && lines[r.oldLine-1] == r.text+"\n" {
			lines = slices.Delete(lines, r.oldLine-1, r.oldLine)
		}
	}
	for _, r := range changes {
		if r.sign == '+' {
			lines = slices.Insert(lines, r.line-1, r.text+"\n")
		}
	}
	return strings.Join(lines, "")
}

func TestLocateQuote(t *testing.T) {
	var p diffPart
	for i, line := range []string{
		" func load() error {", "-\tcheck(input)", "+\tif err := open(); err != nil {", "+\t\treturn err", "+\t}",
		"+\tif err := read(); err == nil {", "+\t\treturn err", "+\t}", " \tclose(file)", "+\tclose(file2)", "+\t-total",
	} {
		p.lines = append(p.lines, diffLine{sign: line[0], line: i + 1, text: line[1:]})
	}
	for quote, expected := range map[string]int{
		"if err := read(); err == nil {":               6,
		"+  if err:=read();err==nil {":                 6,
		"`err == nil`":                                 6,
		"if err := read(); err == nil {\n  return err": 6,
		"return err\n}\nclose(file)":                   7,
		"func load() error {\nif err := open();":       3,
		"-check(input)":                                2,
		"-total":                                       11,
		"if err := open(); err != nil { return err":    4,
		"close(file)":                                  0, // context, though a changed line resembles it
		"func load() error {":                          0,
		"err":                                          0,
		"invented(line)":                               0,
		"":                                             0,
	} {
		if actual, ok := p.locateQuote(quote); ok != (expected > 0) || ok && actual.line != expected {
			t.Errorf("locateQuote(%q) = line %d, %v; expected %d", quote, actual.line, ok, expected)
		}
	}
}
