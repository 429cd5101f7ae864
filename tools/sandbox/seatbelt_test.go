package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestSeatbeltRulesAreOrderedAndPathsAreParameters(t *testing.T) {
	const path = `/Users/é/a "b")`
	arguments := buildSeatbeltArguments(Policy{Writable: []string{path}, ReadOnly: []string{path + "/.git"}}, []string{"sh", "-c", "true"})
	profile := arguments[5]
	if expected := []string{"-D", "PATH0=" + path, "-D", "PATH1=" + path + "/.git", "-p", profile, "sh", "-c", "true"}; !slices.Equal(arguments, expected) {
		t.Errorf("arguments = %q, expected %q", arguments, expected)
	}
	if strings.Contains(profile, "/Users") || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("the profile contains a path or is unbalanced:\n%s", profile)
	}
	remaining := profile
	for _, rule := range []string{
		"(deny mach-lookup)", "opendirectoryd.libinfo", "(deny file-write*)", "/dev/ttys",
		`(allow file-write* (subpath (param "PATH0")))`, `(deny file-write* (subpath (param "PATH1")))`,
	} {
		var isFound bool
		if _, remaining, isFound = strings.Cut(remaining, rule); !isFound {
			t.Fatalf("%s is missing or precedes a rule that overrides it:\n%s", rule, profile)
		}
	}
}
