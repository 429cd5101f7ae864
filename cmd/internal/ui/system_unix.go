//go:build unix

package ui

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const terminalInput, terminalOutput = "/dev/tty", "/dev/tty"

// isOtherTerminal reports whether a controlling terminal exists and is not f.
func isOtherTerminal(f *os.File) bool {
	if _, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP); err == nil {
		return false
	}
	controlling, err := os.Open(terminalInput)
	if err == nil {
		controlling.Close()
	}
	return err == nil
}

// watchResize calls redraw on each SIGWINCH until stop is called.
func watchResize(redraw func()) (stop func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			redraw()
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
	}
}

// suspendProcessGroup sends SIGTSTP, as Ctrl-Z does in cooked mode, and returns on SIGCONT.
func suspendProcessGroup() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	_ = syscall.Kill(0, syscall.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // without job control the signal is ignored
	}
}
