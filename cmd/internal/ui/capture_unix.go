//go:build unix

package ui

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// outputDrainTimeout limits the wait for a background process that keeps the pty open.
const outputDrainTimeout = time.Second

// RunAndCapture is RunForeground, and also writes the output of cmd to capture.
// cmd runs on a pty, so that colours, pagers and editors work.
func (t *Terminal) RunAndCapture(cmd *exec.Cmd, capture io.Writer) error {
	t.stopListening()
	master, slave, err := pty.Open()
	if err != nil {
		return fmt.Errorf("cannot open a pty: %w; !!command runs without one", err)
	}
	defer master.Close()
	defer slave.Close()
	copySize := func() { _ = pty.InheritSize(t.inputFile, master) } // the command then assumes a default size
	copySize()
	defer watchResize(copySize)()
	input, err := cancelreader.NewReader(t.inputFile)
	if err != nil {
		return err
	}
	defer input.Close()
	savedState, err := term.MakeRaw(int(t.inputFile.Fd()))
	if err != nil {
		return err
	}
	defer term.Restore(int(t.inputFile.Fd()), savedState) //nolint:errcheck // it fails only if the terminal is gone
	output, err := cancelreader.NewReader(master)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	inputDone, outputDone := startCopy(master, input), startCopy(io.MultiWriter(os.Stdout, capture), output)
	err = cmd.Wait()
	input.Cancel()
	t.recoverTypeAhead(slave, inputDone)
	slave.Close()
	select {
	case <-outputDone:
	case <-time.After(outputDrainTimeout):
		output.Cancel()
		<-outputDone
	}
	return err
}

// startCopy copies source to destination in the background, and closes done when it has finished.
func startCopy(destination io.Writer, source io.Reader) (done chan struct{}) {
	done = make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(destination, source) // a closed pty or a cancelled reader ends it with an error
	}()
	return done
}

// recoverTypeAhead passes the input that the command did not read from slave to the key decoder.
func (t *Terminal) recoverTypeAhead(slave *os.File, inputDone <-chan struct{}) {
	select {
	case <-inputDone:
	case <-time.After(inputLatency): // the copy is blocked on a full input queue
	}
	descriptor := int(slave.Fd())
	if _, err := term.MakeRaw(descriptor); err != nil || syscall.SetNonblock(descriptor, true) != nil {
		return // macOS revokes the pty when its session leader exits
	}
	buffer := make([]byte, 4096)
	if count, _ := syscall.Read(descriptor, buffer); count > 0 {
		_, _ = t.decoderInput.Write(bytes.ReplaceAll(buffer[:count], []byte("\n"), []byte("\r")))
	}
}
