package session

import (
	"bytes"
	"errors"
	"io"
	"os"

	"miniclaude/gitops"
)

type byteRange struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// backupWriter appends content that a call could overwrite to backupFile, once per version and turn.
// The content enters the object database only if the call changes the file.
type backupWriter struct {
	file      *os.File
	ranges    map[gitops.ID]*byteRange
	needsSync bool
}

// discardIfLarge empties the file once superseded versions could dominate it. No journaled call may refer to it.
func (h *backupWriter) discardIfLarge() {
	const maxReusedBytes = 64 << 20
	if h.file != nil && statPath(h.file.Name()).size > maxReusedBytes {
		h.file.Close()
		*h = backupWriter{}
	}
}

func (h *backupWriter) appendFile(r *gitops.Repo, name string) (file File, err error) {
	if h.file == nil {
		if h.file, err = os.OpenFile(r.GetStatePath(backupFile), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600); err != nil {
			return file, err
		}
		h.ranges = map[gitops.ID]*byteRange{}
	}
	start, err := h.file.Seek(0, io.SeekEnd)
	if err != nil {
		return file, err
	}
	if file, err = readFile(r, name, h.file); err != nil {
		return file, err
	}
	end, err := h.file.Seek(0, io.SeekEnd)
	h.ranges[file.Blob], h.needsSync = &byteRange{start, end - start}, true
	return file, err
}

// readBackup passes a reader for the file's pre-call content to consume.
func (c *comparison) readBackup(previous capturedFile, consume func(io.Reader) error) error {
	absolutePath := c.repo.GetStatePath(backupFile)
	if previous.IsCopied {
		absolutePath = getPreimagePath(c.repo, previous.File.Blob.String())
	} else if previous.BackupRange == nil {
		data, err := c.ReadBlob(previous.File.Blob)
		if err != nil {
			return err
		}
		return consume(bytes.NewReader(data))
	}
	file, err := os.Open(absolutePath)
	if err != nil {
		return corruptJournalError{err}
	}
	defer file.Close()
	if previous.IsCopied {
		return consume(file)
	}
	return consume(io.NewSectionReader(file, previous.BackupRange.Offset, previous.BackupRange.Size))
}

// storeBackup stores the file's pre-call content for the lifetime of the session.
func (c *comparison) storeBackup(previous capturedFile) error {
	if previous.BackupRange == nil && !previous.IsCopied {
		return nil
	}
	c.Durable = c.Durable || !previous.Unmodified
	return c.readBackup(previous, func(content io.Reader) error {
		blob, err := c.storeVersion(string(previous.Path), previous.File.Link, content)
		if err == nil && blob != previous.File.Blob {
			err = corruptJournalError{errors.New("the backup of " + string(previous.Path) + " does not match its blob id")}
		}
		return err
	})
}
