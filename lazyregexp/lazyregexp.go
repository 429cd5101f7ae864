// Package lazyregexp defers the compilation of package-level patterns, which would otherwise slow every start.
package lazyregexp

import (
	"regexp"
	"sync"
)

// Compile returns a function that compiles expression on its first call, and panics if it is invalid.
func Compile(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
