// Package noquery stops bubbletea from querying the terminal's colours at start-up.
// The query blocks for seconds if the terminal does not respond, and consumes type-ahead.
//
// bubbletea skips the query on a dumb terminal, so this package sets TERM=dumb until
// RestoreTerm is called. It must import only os, so that Go initialises it before bubbletea.
package noquery

import "os"

var realTerm, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// RestoreTerm restores the original TERM. Call it after bubbletea is initialised.
func RestoreTerm() {
	if wasSet {
		_ = os.Setenv("TERM", realTerm)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
