package refactor

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

var (
	corpusDirectories = flag.String("corpus", "", "comma-separated directories for TestRoundTrip, instead of the fixtures")
	definitionLimit   = flag.Int("definitions", 1000, "the number of definitions that TestRoundTrip samples from each corpus")
)

// TestRoundTrip changes one token of a definition and sends the definition in
// each form that a model uses. The merged file must differ by that token only.
func TestRoundTrip(t *testing.T) {
	if *corpusDirectories == "" {
		archive, err := txtar.ParseFile("testdata/sources.txtar")
		if err != nil {
			t.Fatal(err)
		}
		for seed := range uint64(5) {
			if counts := runRoundTrips(t, archive.Files, seed); counts.rejected > 0 || counts.total < 120 {
				t.Errorf("seed %d: %+v; expected at least 120 cases and no rejection", seed, counts)
			}
		}
		return
	}
	for directory := range strings.SplitSeq(*corpusDirectories, ",") {
		t.Logf("%s: %+v", filepath.Base(directory), runRoundTrips(t, readCorpus(t, directory), 1))
	}
}

func readCorpus(t *testing.T, directory string) (files []txtar.File) {
	err := filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !syntax.HasGrammar(path) || filetype.IsVendored(path) {
			return err
		}
		data, err := os.ReadFile(path)
		if !filetype.IsGenerated(path, string(data)) {
			files = append(files, txtar.File{Name: path, Data: []byte(strings.ReplaceAll(string(data), "\r\n", "\n"))})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

type roundTripCounts struct{ total, rejected, wrong int }

func runRoundTrips(t *testing.T, files []txtar.File, seed uint64) (counts roundTripCounts) {
	random := rand.New(rand.NewPCG(seed, 0))
	type sample struct {
		file       *syntax.File
		definition *syntax.Definition
	}
	var samples []sample
	for _, source := range files {
		file := syntax.Parse(source.Name, string(source.Data))
		defer file.Close()
		for definition := range file.Root.IterateDefinitions() {
			if scope := definition.GetScope(); definition.HasBody() && !definition.IsContainer && (scope == nil || scope.IsContainer) && file.StartsLine(definition.Start) {
				samples = append(samples, sample{file, definition})
			}
		}
	}
	random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
	for _, sample := range samples[:min(len(samples), *definitionLimit)] {
		file, definition := sample.file, sample.definition
		tokens := slices.DeleteFunc(file.ListTokens(definition.Body), func(token syntax.Token) bool { return token.Kind != syntax.TokenIdentifier })
		if len(tokens) == 0 {
			continue
		}
		offset := tokens[random.IntN(len(tokens))].End
		expected := file.Source[:offset] + "Z" + file.Source[offset:]
		for form, code := range formatReplies(file, definition, expected, random) {
			counts.total++
			result, err := MergeCode(MergeRequest{Path: file.Path, Source: file.Source, Code: code, Targets: []string{definition.GetQualifiedName()}})
			if location := fmt.Sprintf("%s:%d %s", file.Path, file.GetLineNumber(definition.Start), form); err != nil {
				counts.rejected++
				t.Logf("rejected %s: %.300v", location, err)
			} else if result.Source != expected {
				counts.wrong++
				t.Errorf("wrong %s: %v %s", location, result.Changes, describeFirstDifference(expected, result.Source))
			}
		}
	}
	return counts
}

// formatReplies returns the forms in which a model may send definition, which is one byte longer in changed.
func formatReplies(file *syntax.File, definition *syntax.Definition, changed string, random *rand.Rand) map[string]string {
	verbatim := changed[file.GetLineStart(definition.GetFullSpan().Start) : definition.End+1]
	indentation := file.GetIndentation(definition.Start)
	replies := map[string]string{"bare": replaceIndentation(verbatim, indentation, "", "", "")}
	unit := findIndentationUnit(file, definition)
	otherUnits := slices.DeleteFunc([]string{"  ", "    ", "\t"}, func(other string) bool { return other == unit })
	replies["reindented"] = replaceIndentation(verbatim, indentation, []string{"", "  ", "\t\t"}[random.IntN(3)], unit, otherUnits[random.IntN(len(otherUnits))])
	code := verbatim
	for container := definition.GetScope(); container != nil && container.IsContainer; container = container.GetScope() {
		if file.Language == "Java" && strings.Contains(" "+container.GetSignature(), " enum ") {
			code = ";\n" + code // members follow the enum's values
		}
		code = file.Source[file.GetLineStart(container.Start):container.Body.Start] + "\n" + code + "\n" + file.Source[container.Body.End:container.End]
	}
	replies["in its container"] = code
	return replies
}

// replaceIndentation moves the lines of text from base to newBase, and converts each unit to newUnit.
func replaceIndentation(text, base, newBase, unit, newUnit string) string {
	var result strings.Builder
	for line := range strings.Lines(text) {
		if rest, hasBase := strings.CutPrefix(line, base); hasBase && strings.TrimSpace(line) != "" {
			result.WriteString(newBase)
			for line = rest; unit != "" && strings.HasPrefix(line, unit); line = line[len(unit):] {
				result.WriteString(newUnit)
			}
		}
		result.WriteString(line)
	}
	return result.String()
}

func describeFirstDifference(expected, actual string) string {
	expectedLines, actualLines := strings.Split(expected+"\nEOF", "\n"), strings.Split(actual+"\nEOF", "\n")
	for index := range min(len(expectedLines), len(actualLines)) {
		if expectedLines[index] != actualLines[index] {
			return fmt.Sprintf("line %d: expected %q, actual %q", index+1, expectedLines[index], actualLines[index])
		}
	}
	return "a different length"
}

// BenchmarkMergeCode replaces one method in files of 5,000 and 50,000 lines.
func BenchmarkMergeCode(b *testing.B) {
	for _, language := range []struct{ path, header, function, footer string }{
		{"a.go", "package a\n\n", "func (t *T) run%d(count int) int {\n\ttotal := count * %d\n\treturn t.add(total, count)\n}\n\n", ""},
		{"a.py", "class T:\n", "    def run%d(self, count):\n        total = count * %d\n        self.log(total)\n        return self.add(total, count)\n\n", ""},
		{"a.ts", "class T {\n", "  run%d(count: number) {\n    const total = count * %d;\n    return this.add(total, count);\n  }\n\n", "}\n"},
		{"a.rs", "impl T {\n", "    fn run%d(&self, count: u32) -> u32 {\n        let total = count * %d;\n        self.add(total, count)\n    }\n\n", "}\n"},
		{"T.java", "class T {\n", "    int run%d(int count) {\n        int total = count * %d;\n        return this.add(total, count);\n    }\n\n", "}\n"},
	} {
		for _, lineCount := range []int{5000, 50000} {
			var functions strings.Builder
			for index := range lineCount / 5 {
				fmt.Fprintf(&functions, language.function, index, 2)
			}
			request := MergeRequest{Path: language.path, Source: language.header + functions.String() + language.footer, Code: fmt.Sprintf(language.function, 700, 3)}
			b.Run(fmt.Sprintf("%s/%d", language.path, lineCount), func(b *testing.B) {
				for b.Loop() {
					if _, err := MergeCode(request); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
