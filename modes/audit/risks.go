package audit

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
)

// minHotspotCommits is the commit count at which an untested hotspot is a risk.
const minHotspotCommits = 3

// A Risk is a problem derived from the facts. Message never contains a secret.
type Risk struct {
	Severity string `json:"severity"` // high, medium or low
	Kind     string `json:"kind"`
	Path     string `json:"path"`
	Line     int    `json:"line,omitempty"`
	Message  string `json:"message"`
}

func (f *Facts) addRisk(severity, kind, name, message string) {
	f.Risks = append(f.Risks, Risk{Severity: severity, Kind: kind, Path: name, Message: message})
}

func (f *Facts) findRisks(ctx context.Context, repo *gitops.Repo, commits []commit) error {
	err := f.findSecrets(repo, commits)
	for _, file := range f.files {
		if file.size > filetype.LargeFileBytes {
			f.addRisk("medium", "huge-file", file.path, "a huge file of "+humanize.IBytes(uint64(file.size)))
		}
	}
	for _, m := range f.Manifests {
		if m.Error != "" {
			f.addRisk("medium", "broken-manifest", m.Path, "cannot be read: "+m.Error)
		} else if len(m.Dependencies) > 0 && !f.isLocked(m) {
			f.addRisk("low", "no-lock-file", m.Path, "no lock file pins its dependencies")
		}
	}
	if f.History != nil {
		var untestedPaths []string
		for _, hotspot := range f.History.Hotspots {
			language := filetype.DetectLanguage(hotspot.Path)
			if hotspot.Commits >= minHotspotCommits && language != "Shell" && language != "SQL" && !f.isTested(hotspot, commits) {
				untestedPaths = append(untestedPaths, hotspot.Path)
			}
		}
		untestedPaths = f.removeImportedByTests(ctx, repomap.NewReader(repo.Root), untestedPaths)
		for _, hotspot := range f.History.Hotspots {
			if slices.Contains(untestedPaths, hotspot.Path) {
				f.addRisk("medium", "untested-hotspot", hotspot.Path, fmt.Sprintf("changed in %d commits, and no test was found for it", hotspot.Commits))
			}
		}
	}
	order := []string{"high", "medium", "low"}
	slices.SortStableFunc(f.Risks, func(a, b Risk) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return cmp.Or(err, ctx.Err())
}

func (f *Facts) findSecrets(repo *gitops.Repo, commits []commit) error {
	candidates := slices.DeleteFunc(slices.Clone(f.files), func(file *scannedFile) bool { return len(file.secrets) == 0 && !file.credentials })
	committed := map[string]bool{}
	if len(candidates) > 0 && f.History != nil {
		inHead, err := repo.RunGit("ls-tree", "-r", "-z", "--name-only", "HEAD")
		if err != nil {
			return err
		}
		for _, name := range gitops.SplitRecords(inHead) {
			committed[name] = true
		}
		allowed, err := repo.ListFiles(":(attr:" + filetype.AllowAttribute + ")")
		if err != nil {
			return err
		}
		candidates = slices.DeleteFunc(candidates, func(file *scannedFile) bool { return slices.Contains(allowed, file.path) })
	}
	for _, file := range candidates {
		state := "in a committed file"
		if !committed[file.path] {
			state = "in a file that is neither committed nor ignored"
		}
		f.Risks = append(f.Risks, file.buildSecretRisk(state))
	}
	var removed []string
	for _, c := range commits {
		for _, name := range c.paths {
			if f.findFile(name) == nil && secrets.IsCredentialFile(name) {
				removed = append(removed, name)
			}
		}
	}
	slices.Sort(removed)
	for _, name := range slices.Compact(removed) {
		f.addRisk(getSecretSeverity(name), "secret", name, "a credentials file was removed, but stays in history")
	}
	return nil
}

// buildSecretRisk reports the file's highest-confidence secret and counts the rest.
func (f *scannedFile) buildSecretRisk(state string) Risk {
	risk := Risk{Severity: getSecretSeverity(f.path), Kind: "secret", Path: f.path, Message: "what may be credentials " + state}
	if len(f.secrets) == 0 {
		return risk
	}
	// "assigned secret" is a heuristic on variable names; in documentation it is usually an example.
	bestIndex := slices.IndexFunc(f.secrets, func(m secrets.Match) bool { return m.Kind != "assigned secret" })
	if language := filetype.DetectLanguage(f.path); bestIndex < 0 && (language == "Markdown" || language == "reStructuredText") {
		risk.Severity = "low"
	}
	match := f.secrets[max(bestIndex, 0)]
	risk.Line, risk.Message = match.Line, match.Kind+" "+state
	if len(f.secrets) > 1 {
		risk.Message += fmt.Sprintf(", and %d more", len(f.secrets)-1)
	}
	return risk
}

// getSecretSeverity returns "low" for tests, fixtures and vendored code, where secrets are usually fake.
func getSecretSeverity(name string) string {
	if filetype.IsFixture(name) || filetype.IsVendored(name) || filetype.IsTest(name) || filetype.IsInTestDirectory(name) {
		return "low"
	}
	return "high"
}

// isLocked also searches parent directories, because workspace members share one lock file.
func (f *Facts) isLocked(m Manifest) bool {
	name := path.Base(m.Path)
	if path.Ext(name) == ".txt" {
		name = "pyproject.toml"
		if !slices.ContainsFunc(m.Dependencies, func(d Dependency) bool { return !strings.HasPrefix(d.Version, "==") }) {
			return true
		}
	}
	locks := filetype.GetLockFileNames(name)
	for directory := path.Dir(m.Path); len(locks) > 0; directory = path.Dir(directory) {
		if slices.ContainsFunc(locks, func(lock string) bool { return f.findFile(path.Join(directory, lock)) != nil }) {
			return true
		} else if directory == "." || name == "go.mod" {
			return false
		}
	}
	return true
}

// isTested is deliberately lenient. It accepts a test named after the file, inline
// tests, a test in the same Go package, or test changes in 25% of the file's commits.
func (f *Facts) isTested(hotspot Activity, commits []commit) bool {
	withTests := 0
	for _, c := range commits {
		if len(c.paths) <= maxFilesPerCommit && slices.Contains(c.paths, hotspot.Path) && slices.ContainsFunc(c.paths, filetype.IsTest) {
			withTests++
		}
	}
	directory, subject := path.Dir(hotspot.Path), getTestSubject(hotspot.Path)
	return 4*withTests >= hotspot.Commits || f.findFile(hotspot.Path).hasInlineTests || slices.ContainsFunc(f.files, func(test *scannedFile) bool {
		return filetype.IsTest(test.path) &&
			(getTestSubject(test.path) == subject || strings.HasSuffix(test.path, "_test.go") && path.Dir(test.path) == directory)
	})
}

// getTestSubject returns "cart" for cart.py, test_cart.py, cart.spec.ts and CartTests.java.
func getTestSubject(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(path.Base(name)), ".")
	subject := strings.TrimPrefix(name, "test_")
	for _, suffix := range []string{"tests", "test", "spec", "_"} {
		subject = strings.TrimSuffix(subject, suffix)
	}
	return cmp.Or(subject, name)
}
