package app_test

import (
	"slices"
	"strings"
	"testing"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

func TestRunCheckReportsGoFailureWithoutModel(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{
		"go.mod":    "module example\n",
		"a_test.go": "package a\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { t.Error(\"wrong sum\") }\n",
	})
	gittest.RunGit(t, repo, "config", "mc.sandbox", "off")
	frontend := &fakeFrontend{}
	session, err := app.OpenSession(app.Options{Directory: repo.Root, AutoApprove: true}, frontend)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	checkEvent, err := session.RunCheck(t.Context())
	if err != nil || !checkEvent.Failed || !strings.Contains(checkEvent.Text, "FAIL example TestSum\n    a_test.go:5: wrong sum") {
		t.Errorf("RunCheck returned %+v, %v", checkEvent, err)
	}
	if !slices.ContainsFunc(frontend.events, func(e event.Event) bool {
		return e.Kind == event.KindOutputDelta && strings.Contains(e.Text, "--- FAIL: TestSum")
	}) {
		t.Errorf("no readable output event in %+v", frontend.events)
	}
}
