// Package audit describes a project. It collects facts and risks deterministically;
// a model with no tools only summarizes them in prose.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
)

// maxReadmeTokens limits the README prefix stored in Facts.
const maxReadmeTokens = 600

// Facts depend only on the files and the history, not on the clock, the user's
// settings or the work tree's location. Paths are relative to the root.
type Facts struct {
	Total       Size       `json:"total"`
	Tree        []Size     `json:"tree"`      // directories up to depth 2
	Languages   []Size     `json:"languages"` // without vendored, generated and lock files
	Readme      Readme     `json:"readme"`
	Manifests   []Manifest `json:"manifests"`
	EntryPoints []string   `json:"entry_points"`
	Tests       []Size     `json:"tests"` // by top-level directory
	CI          []string   `json:"ci"`
	Licenses    []License  `json:"licenses"`
	Memory      string     `json:"memory"`
	History     *History   `json:"history"` // nil if there are no commits
	Risks       []Risk     `json:"risks"`
	Notes       []string   `json:"notes"` // limits of the analysis

	files []*scannedFile
}

// A Size is the totals for a directory or a language.
type Size struct {
	Name  string `json:"name,omitempty"`
	Files int    `json:"files"`
	Lines int    `json:"lines"`
	Bytes int64  `json:"bytes"`
}

// A Readme is the start of the project's README.
type Readme struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// A License is a license file and its SPDX identifier, if recognized.
type License struct {
	Path string `json:"path"`
	Name string `json:"name"`
}

// CollectFacts reads the work tree and the history concurrently. It writes nothing.
func CollectFacts(ctx context.Context, repo *gitops.Repo) (*Facts, error) {
	var commits []commit
	var historyErr error
	historyDone := make(chan struct{})
	go func() {
		defer close(historyDone)
		commits, historyErr = readLog(ctx, repo)
	}()
	files, err := scanFiles(ctx, repo)
	if <-historyDone; err != nil {
		return nil, err
	}

	f := &Facts{files: files, Manifests: []Manifest{}, EntryPoints: []string{}, CI: []string{},
		Licenses: []License{}, Risks: []Risk{}, Notes: []string{}}
	f.computeSizes()
	f.classifyFiles(repomap.NewReader(repo.Root))
	memory, err := repomap.LoadProjectMemory(repo, 0)
	if f.Memory = memory.Name; err != nil {
		f.Notes = append(f.Notes, "the memory file cannot be read")
	}
	if historyErr != nil {
		f.Notes = append(f.Notes, "no history: "+historyErr.Error())
	} else {
		f.History = f.summarizeHistory(commits)
		f.History.Shallow = repo.IsShallow()
	}
	return f, f.findRisks(ctx, repo, commits)
}

// sizeTotals accumulates file sizes by group name.
type sizeTotals map[string]Size

func (t sizeTotals) addFile(name string, f *scannedFile) {
	sum := t[name]
	t[name] = Size{name, sum.Files + 1, sum.Lines + f.lines, sum.Bytes + f.size}
}

func (t sizeTotals) sortByLineCount() []Size {
	sizes := slices.AppendSeq([]Size{}, maps.Values(t))
	slices.SortFunc(sizes, func(a, b Size) int { return cmp.Or(b.Lines-a.Lines, strings.Compare(a.Name, b.Name)) })
	return sizes
}

func (f *Facts) computeSizes() {
	total, tree, languages, tests := sizeTotals{}, sizeTotals{}, sizeTotals{}, sizeTotals{}
	unread := map[string][]string{}
	for _, file := range f.files {
		total.addFile("", file)
		tree.addFile(getTopLevelDirectory(file.path), file)
		if parts := strings.SplitN(file.path, "/", 3); len(parts) == 3 {
			tree.addFile(parts[0]+"/"+parts[1]+"/", file)
		}
		if language := filetype.DetectLanguage(file.path); language != "" && file.isFirstParty() {
			languages.addFile(language, file)
		}
		if file.isTest() {
			tests.addFile(getTopLevelDirectory(file.path), file)
		}
		if file.unreadReason != "" {
			unread[file.unreadReason] = append(unread[file.unreadReason], file.path)
		}
	}
	f.Total, f.Tree, f.Languages, f.Tests = total[""], tree.sortByLineCount(), languages.sortByLineCount(), tests.sortByLineCount()
	for _, reason := range slices.Sorted(maps.Keys(unread)) {
		f.Notes = append(f.Notes, fmt.Sprintf("not read (%s): %s", reason, formatShortList(unread[reason])))
	}
}

func getTopLevelDirectory(name string) string {
	if slash := strings.IndexByte(name, '/'); slash >= 0 {
		return name[:slash+1]
	}
	return "./"
}

// classifyFiles finds manifests, entry points, CI configuration, the README and licenses.
func (f *Facts) classifyFiles(reader *repomap.Reader) {
	for _, file := range f.files {
		if filetype.IsVendored(file.path) || filetype.IsFixture(file.path) {
			continue
		}
		directory, name := path.Split(file.path)
		name = strings.ToLower(name)
		if manifest, ok := readManifest(reader, file.path); ok {
			f.Manifests = append(f.Manifests, manifest)
			if !isExample(file.path) {
				f.EntryPoints = append(f.EntryPoints, slices.DeleteFunc(manifest.entryPoints, isExample)...)
			}
		}
		switch {
		case file.isEntryPoint && isProductionCode(file.path) && !filetype.IsInTestDirectory(file.path):
			f.EntryPoints = append(f.EntryPoints, file.path)
		case isCI(file.path):
			f.CI = append(f.CI, file.path)
		case strings.TrimSuffix(name, path.Ext(name)) == "readme" && (directory == "" || directory == ".github/" || directory == "docs/"):
			if text, err := readText(reader, file.path); err == nil && (f.Readme.Path == "" || directory == "") {
				f.Readme = Readme{file.path, repomap.TruncateToTokens(secrets.MaskText(text), maxReadmeTokens)}
			}
		case directory == "" && !filetype.IsCode(name) && (strings.Contains(name, "license") || strings.Contains(name, "licence") || strings.HasPrefix(name, "copying")):
			text, _ := readText(reader, file.path) // unreadable files are already listed in Notes
			f.Licenses = append(f.Licenses, License{file.path, detectLicense(text)})
		}
	}
	slices.SortStableFunc(f.Manifests, func(a, b Manifest) int { return compareByDepth(a.Path, b.Path) })
	slices.SortFunc(f.EntryPoints, compareByDepth)
	f.EntryPoints = slices.Compact(f.EntryPoints)
}

func compareByDepth(a, b string) int {
	return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
}

func isCI(name string) bool {
	switch path.Dir(name) {
	case ".github/workflows", ".forgejo/workflows", ".gitea/workflows", ".circleci", ".buildkite", ".woodpecker", ".builds":
		return filetype.DetectLanguage(name) == "YAML"
	}
	return slices.Contains([]string{".gitlab-ci.yml", ".travis.yml", ".drone.yml", ".cirrus.yml", ".woodpecker.yml", ".ci/run",
		"Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", "appveyor.yml", ".appveyor.yml"}, name)
}

// detectLicense uses the earliest known phrase in text, because licenses quote each other.
func detectLicense(text string) (name string) {
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	first := len(text)
	for _, known := range [][2]string{
		{"gnu affero general public license version 3", "AGPL-3.0"},
		{"gnu lesser general public license version 3", "LGPL-3.0"},
		{"gnu lesser general public license version 2.1", "LGPL-2.1"},
		{"gnu general public license version 3", "GPL-3.0"},
		{"gnu general public license version 2", "GPL-2.0"},
		{"apache license version 2.0", "Apache-2.0"},
		{"apache license, version 2.0", "Apache-2.0"},
		{"mozilla public license version 2.0", "MPL-2.0"},
		{"permission is hereby granted, free of charge, to any person obtaining", "MIT"},
		{"distribute this software for any purpose with or without fee", "ISC"},
		{"free and unencumbered software released into the public domain", "Unlicense"},
		{"redistribution and use in source and binary forms", "BSD-2-Clause"},
	} {
		if index := strings.Index(text, known[0]); index >= 0 && index < first {
			first, name = index, known[1]
		}
	}
	if name == "BSD-2-Clause" && strings.Contains(text, "endorse or promote") {
		return "BSD-3-Clause"
	}
	return name
}

// formatShortList joins the items that fit in maxWidth and appends a count of the rest.
func formatShortList(items []string) string {
	const maxWidth = 64
	line := ""
	for i, item := range items {
		if i > 0 && len(line)+len(item) > maxWidth {
			return fmt.Sprintf("%s and %d more", line[2:], len(items)-i)
		}
		line += ", " + item
	}
	return strings.TrimPrefix(line, ", ")
}
