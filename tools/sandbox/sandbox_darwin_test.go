package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSeatbeltRunsToolchainsAndProtectsReadOnlyPaths(t *testing.T) {
	directory := t.TempDir()
	readOnlyDirectory := filepath.Join(directory, "protected")
	if err := os.Mkdir(readOnlyDirectory, 0o755); err != nil {
		t.Fatal(err)
	}
	for script, expectsSuccess := range map[string]bool{
		"id -un && getconf DARWIN_USER_TEMP_DIR":                                       true,
		"git init -q repository && git -C repository status":                           true,
		"echo 'int main(void) { return 0; }' >a.c && cc a.c && ./a.out":                true,
		"echo 'package main; func main() {}' >a.go && go run a.go":                     true,
		`python3 -c 'import os; _, terminal = os.openpty(); os.write(terminal, b"x")'`: true,
		"touch protected/file": false,
	} {
		cmd, err := NewCommand(Policy{Writable: []string{directory}, ReadOnly: []string{readOnlyDirectory}}, []string{"sh", "-c", script})
		if err != nil {
			t.Fatal(err)
		}
		cmd.Dir = directory
		if output, err := cmd.CombinedOutput(); (err == nil) != expectsSuccess {
			t.Errorf("%s: error = %v, output = %s", script, err, output)
		}
	}
}
