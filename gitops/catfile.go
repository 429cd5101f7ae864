package gitops

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// ErrObjectNotFound indicates that the repository has no such object.
var ErrObjectNotFound = plumbing.ErrObjectNotFound

// catFileProcess is the long-running git cat-file process that serves all object and ref reads.
type catFileProcess struct {
	sync.Mutex
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

type objectInfo struct {
	id         ID
	objectType string
	size       int64
}

func (c *catFileProcess) startProcess(r *Repo) (err error) {
	cmd := r.NewCommand(context.Background(), "--no-replace-objects", "cat-file", "--batch-command", "-z")
	detachProcess(cmd, nil) // the last step must still be stored after Ctrl-C
	c.stderr.Reset()
	cmd.Stderr = &c.stderr
	if c.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd, c.stdout = cmd, bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (c *catFileProcess) stopProcess() {
	if c.cmd != nil {
		c.stdin.Close()
		_, _ = io.Copy(io.Discard, c.stdout)
		_ = c.cmd.Wait() // the process only reads, so its exit status is irrelevant
		c.cmd = nil
	}
}

// lookupObject returns the metadata of the object spec and, unless content is nil, copies the object to content.
func (r *Repo) lookupObject(spec string, content io.Writer) (objectInfo, error) {
	if strings.Contains(spec, "\x00") {
		return objectInfo{}, fmt.Errorf("%q: %w", spec, ErrObjectNotFound)
	}
	c := &r.objectReader
	c.Lock()
	defer c.Unlock()
	if c.cmd == nil {
		if err := c.startProcess(r); err != nil {
			return objectInfo{}, err
		}
	}
	info, err := c.queryObject(spec, content)
	if err != nil && !errors.Is(err, ErrObjectNotFound) {
		c.stopProcess()
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("cannot read %s: %s", spec, strings.TrimSpace(c.stderr.String()))
		}
	}
	return info, err
}

func (c *catFileProcess) queryObject(spec string, content io.Writer) (info objectInfo, err error) {
	batchCommand := "contents"
	if content == nil {
		batchCommand = "info"
	}
	if _, err := fmt.Fprintf(c.stdin, "%s %s\x00", batchCommand, spec); err != nil {
		return info, io.EOF
	}
	line, err := c.stdout.ReadString('\n')
	if err != nil {
		return info, err
	}
	var hex string
	if _, err := fmt.Sscanf(line, "%s %s %d\n", &hex, &info.objectType, &info.size); err != nil || !isObjectID(hex) {
		for range strings.Count(spec, "\n") { // the "missing" response echoes spec, including its newlines
			if _, err := c.stdout.ReadString('\n'); err != nil {
				return info, err
			}
		}
		return info, fmt.Errorf("%s: %w", spec, ErrObjectNotFound)
	}
	info.id = ParseID(hex)
	if content != nil {
		if _, err = io.CopyN(content, c.stdout, info.size); err == nil {
			_, err = c.stdout.Discard(1)
		}
	}
	return info, err
}

// ResolveRevision returns the object ID of the ref or revision spec, or the zero ID if it does not exist.
func (r *Repo) ResolveRevision(spec string) (ID, error) {
	info, err := r.lookupObject(spec, nil)
	if errors.Is(err, ErrObjectNotFound) {
		return ID{}, nil
	}
	return info.id, err
}

// GetObjectSize returns the size in bytes of the object spec, an ID or "rev:path".
func (r *Repo) GetObjectSize(spec string) (int64, error) {
	info, err := r.lookupObject(spec, nil)
	return info.size, err
}

// ReadBlob returns the content of the blob spec, an ID or "rev:path".
func (r *Repo) ReadBlob(spec string) ([]byte, error) {
	content := bytes.NewBuffer([]byte{})
	info, err := r.lookupObject(spec, content)
	if err == nil && info.objectType != "blob" {
		return nil, fmt.Errorf("%s is a %s, not a file", spec, info.objectType)
	}
	return content.Bytes(), err
}
