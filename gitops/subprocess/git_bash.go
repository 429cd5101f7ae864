package subprocess

import (
	"path"
	"strings"
)

// selectGitBash returns the shell of the Git for Windows installation whose
// `git --exec-path` is execPath, such as C:/Git/mingw64/libexec/git-core, or else "sh".
func selectGitBash(execPath string, isExecutable func(path string) bool) string {
	root := path.Join(strings.ReplaceAll(execPath, `\`, "/"), "../../..")
	for _, name := range []string{"bin/bash.exe", "usr/bin/bash.exe", "usr/bin/sh.exe"} { // only bin/bash.exe adds usr/bin to PATH
		if candidate := path.Join(root, name); execPath != "" && isExecutable(candidate) {
			return candidate
		}
	}
	return "sh"
}
