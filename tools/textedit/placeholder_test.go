package textedit

import (
	"strings"
	"testing"
)

func TestCheckPlaceholdersDetectsElidedCode(t *testing.T) {
	long := strings.Repeat("code()\n", 9)
	for _, line := range []string{
		"// ... rest of the code stays the same ...", "# rest of the file unchanged", "/* ... existing code ... */",
		"<!-- rest of the content remains the same -->", "// Existing methods remain unchanged", "# (previous code here)",
		"[rest of file]", "... (remaining functions unchanged)", "{/* existing code */}", "// other methods...", "-- same as before",
		"// Keep the existing implementation as is", "# ... 其余代码不变", "// …", "...", "// tests omitted for brevity",
		"// The rest of your code goes here", "# unchanged", "// (rest unchanged)", "a() // ... rest of the code unchanged",
	} {
		if CheckPlaceholders(long, "a()\n  "+line+"\n") == nil {
			t.Errorf("placeholder %q was accepted", line)
		}
		if err := CheckPlaceholders(long+line+"\n", "a()\n"+line+"\n"); err != nil {
			t.Errorf("%q was rejected although oldText contains it: %v", line, err)
		}
	}
	for _, line := range []string{
		"// The rest of the file is the payload.", "# leave other fields unchanged", "...rest,", "[...items]", "(...args) => f(...args)",
		`print("rest of the file unchanged")`, "// existing tests depend on this order", "# Same length as before", "// Loading...",
	} {
		if err := CheckPlaceholders(long, line+"\n"); err != nil {
			t.Error(err)
		}
	}
	if err := CheckPlaceholders("", "class P:\n    def f(self):\n        ...\n"); err != nil {
		t.Error(err)
	}
}
