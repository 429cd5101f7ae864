package review

import (
	"net/url"
	"strings"
)

// SARIF is a log in the Static Analysis Results Interchange Format, 2.1.0.
type SARIF struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifEntry      `json:"results"`
}

type sarifRule struct {
	ID          Rule      `json:"id"`
	Description sarifText `json:"shortDescription"`
}

type sarifInvocation struct {
	Successful    bool         `json:"executionSuccessful"`
	Notifications []sarifEntry `json:"toolExecutionNotifications,omitempty"`
}

// A sarifEntry is a result or, without a rule, a notification.
type sarifEntry struct {
	Rule       Rule            `json:"ruleId,omitempty"`
	Level      string          `json:"level"`
	Message    sarifText       `json:"message"`
	Locations  []sarifLocation `json:"locations,omitempty"`
	Properties sarifProperties `json:"properties,omitzero"`
}

type sarifProperties struct {
	Status Status `json:"status,omitempty"`
	Proof  *Proof `json:"proof,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI  string `json:"uri"`
			Base string `json:"uriBaseId"`
		} `json:"artifactLocation"`
		Region struct {
			Line    int       `json:"startLine"`
			EndLine int       `json:"endLine,omitempty"`
			Snippet sarifText `json:"snippet,omitzero"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

type sarifText struct {
	Text string `json:"text"`
}

// BuildSARIF converts the report for code scanning services. The run is marked as failed, which makes
// GitHub discard its findings, only if the model failed; a part that can never be reviewed is a warning.
func (r Report) BuildSARIF() SARIF {
	run := sarifRun{Results: []sarifEntry{}, Invocations: []sarifInvocation{{Successful: true}}}
	run.Tool.Driver.Name = "git-mc-review"
	run.Tool.Driver.Rules = []sarifRule{
		{RuleSecret, sarifText{"A secret was added"}},
		{RuleConflict, sarifText{"A conflict marker was left in"}},
		{RuleSyntax, sarifText{"A file no longer parses"}},
		{RuleHugeFile, sarifText{"A huge file was added"}},
		{RuleCaller, sarifText{"A deleted definition or a changed signature breaks a caller"}},
		{RuleLint, sarifText{"The project's linter or compiler has a new diagnostic"}},
		{RuleTest, sarifText{"A test that passed before the change fails"}},
		{RuleUntested, sarifText{"No test executes these added lines"}},
		{RuleModel, sarifText{"A language model found a likely bug"}},
	}
	levels := map[Severity]string{High: "error", Medium: "warning", Low: "note"}
	for _, f := range r.Findings {
		snippet := f.Code
		if f.Removed {
			snippet = "" // a snippet must match the region's content
		}
		result := sarifEntry{f.Rule, levels[f.Severity], sarifText{f.Message}, buildSARIFLocations(f.Path, f.Line, snippet), sarifProperties{f.Status, f.Proof}}
		if f.Proof != nil {
			result.Message.Text += "\n" + f.Proof.FormatText() // code scanning services show only the message
		} else if f.Status == StatusUnconfirmed {
			result.Level, result.Message.Text = "note", "unconfirmed: "+f.Message
		}
		run.Results = append(run.Results, result)
	}
	for _, lines := range r.Untested {
		locations := buildSARIFLocations(lines.Path, lines.Line, "")
		locations[0].Physical.Region.EndLine = lines.EndLine
		run.Results = append(run.Results, sarifEntry{Rule: RuleUntested, Level: "note", Message: sarifText{"no test executes these lines"}, Locations: locations})
	}
	for _, warning := range r.Warnings {
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, sarifEntry{Level: "warning", Message: sarifText{warning}})
	}
	for _, omission := range r.Unreviewed {
		notification := sarifEntry{Level: "warning", Message: sarifText{"not reviewed: " + omission.Reason}, Locations: buildSARIFLocations(omission.Path, omission.Line, "")}
		if omission.isModelFailure {
			notification.Level, run.Invocations[0].Successful = "error", false
		}
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, notification)
	}
	return SARIF{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0", []sarifRun{run}}
}

func buildSARIFLocations(path string, line int, snippet string) []sarifLocation {
	var location sarifLocation
	location.Physical.Artifact.URI = strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), ":", "%3A") // a colon would parse as a URI scheme
	location.Physical.Artifact.Base = "%SRCROOT%"
	location.Physical.Region.Line, location.Physical.Region.Snippet.Text = max(line, 1), snippet
	return []sarifLocation{location}
}
