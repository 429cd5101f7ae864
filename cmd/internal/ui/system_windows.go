package ui

import "os"

const terminalInput, terminalOutput = "CONIN$", "CONOUT$"

func isOtherTerminal(*os.File) bool { return false }

// watchResize is a no-op on Windows: the footer is resized at the next key press.
func watchResize(func()) (stop func()) { return func() {} }

func suspendProcessGroup() {}
