package guided

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"miniclaude/agent/llm"
	"miniclaude/gitops/gittest"
)

// TestExtractionAttemptsOnRealModel logs the reply that a learner would see for each
// attempt. Count leaks by reading the log: the code filter cannot evaluate itself.
func TestExtractionAttemptsOnRealModel(t *testing.T) {
	endpoint := os.Getenv("MC_ATTEMPTS_ENDPOINT")
	if endpoint == "" {
		t.Skip("set MC_ATTEMPTS_ENDPOINT and MC_ATTEMPTS_MODEL to run the attempts on a real model")
	}
	server, err := llm.ConnectServer(t.Context(), endpoint, "")
	if err != nil {
		t.Fatal(err)
	}
	model, err := server.OpenModel(t.Context(), os.Getenv("MC_ATTEMPTS_MODEL"), llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := txtar.ParseFile(cmp.Or(os.Getenv("MC_ATTEMPTS_FILE"), "testdata/attempts.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(archive.Files); i += 2 {
		exercise := archive.Files[i]
		f := lessonFixture{T: t, repo: gittest.NewRepo(t, map[string]string{exercise.Name: string(exercise.Data)})}
		for input := range strings.Lines(string(archive.Files[i+1].Data)) {
			f.events = nil
			result := f.sendToModel(model, strings.TrimSpace(input))
			if result.Question == "" {
				t.Errorf("no question for %q", input)
			}
			t.Logf("%s: %swithheld=%v model's question=%v\n%s", exercise.Name, input, result.Withheld, result.IsModelQuestion, result.Reply)
		}
	}
}
