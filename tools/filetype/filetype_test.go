package filetype

import "testing"

func TestPathsAreClassifiedAsTestOrVendored(t *testing.T) {
	for path, expected := range map[string]bool{
		"a_test.go": true, "x/test_a.py": true, "a.spec.ts": true, "src/test/A.java": true,
		"contest.go": false, "latest/a.go": false, "tests/data.json": false,
	} {
		if actual := IsTest(path); actual != expected {
			t.Errorf("IsTest(%q) = %v, expected %v", path, actual, expected)
		}
	}
	if !IsVendored("a/node_modules/b.js") || IsVendored("vendor.go") || IsVendored("a/vendor") {
		t.Error("IsVendored must match directory components only")
	}
}
