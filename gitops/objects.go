package gitops

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ObjectStore reads objects through git and buffers new ones in memory until Flush.
// It is not safe for concurrent use.
type ObjectStore struct {
	// Durable makes Flush fsync. Set it when the objects contain the user's work.
	Durable bool
	// PrivateDirectory, if set, contains blobs that must stay out of the object database, as files named by ID. They are readable like the others.
	PrivateDirectory string

	repo          *Repo
	treeCache     map[ID][]TreeEntry
	buffered      map[ID]rawObject
	bufferedBytes int
}

type rawObject struct {
	objectType plumbing.ObjectType
	content    []byte
}

// NewObjectStore returns an ObjectStore with an empty write buffer.
func (r *Repo) NewObjectStore() *ObjectStore {
	return &ObjectStore{repo: r, treeCache: map[ID][]TreeEntry{}, buffered: map[ID]rawObject{}}
}

// readObject returns the content of the object id, or plumbing.ErrInvalidType if its type is not expectedType.
func (o *ObjectStore) readObject(id ID, expectedType plumbing.ObjectType) ([]byte, error) {
	raw, ok := o.buffered[id]
	if !ok {
		var content bytes.Buffer
		info, err := o.repo.lookupObject(id.String(), &content)
		if err != nil {
			return nil, err
		}
		raw.content = content.Bytes()
		raw.objectType, _ = plumbing.ParseObjectType(info.objectType) // git prints only valid types
	}
	if raw.objectType != expectedType {
		return nil, fmt.Errorf("%s is a %s, not a %s: %w", id.FormatShort(), raw.objectType, expectedType, plumbing.ErrInvalidType)
	}
	return raw.content, nil
}

func (o *ObjectStore) addObject(objectType plumbing.ObjectType, content []byte) ID {
	id := o.repo.computeObjectID(objectType, content)
	o.buffered[id] = rawObject{objectType, content}
	o.bufferedBytes += len(content)
	return id
}

// AddBlob buffers data as a blob and returns its ID. The caller must not modify data afterwards.
func (o *ObjectStore) AddBlob(data []byte) ID { return o.addObject(plumbing.BlobObject, data) }

// AddBlobFromReader adds content of any size as a blob, in bounded memory.
func (o *ObjectStore) AddBlobFromReader(content io.Reader) (ID, error) {
	prefix, err := io.ReadAll(io.LimitReader(content, MaxStoredFileSize+1))
	if err != nil {
		return ID{}, err
	}
	if len(prefix) > MaxStoredFileSize {
		return o.addLargeBlob(io.MultiReader(bytes.NewReader(prefix), content))
	}
	if o.bufferedBytes > MaxStoredFileSize {
		err = o.Flush()
	}
	return o.AddBlob(prefix), err
}

func (o *ObjectStore) addLargeBlob(content io.Reader) (ID, error) {
	file, err := o.repo.createTempFile() // git memory-maps a file, but buffers all input from a pipe
	if err != nil {
		return ID{}, err
	}
	defer closeAndRemoveFile(file)
	if _, err := io.Copy(file, content); err != nil {
		return ID{}, err
	}
	return o.repo.hashObject(file, "--no-filters")
}

func (r *Repo) hashObject(file *os.File, filterFlag string) (ID, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return ID{}, err
	}
	cmd := r.newWriteCommand("-c", "core.fsync=loose-object", "-c", "core.safecrlf=false", "hash-object", "-w", filterFlag, "--stdin")
	cmd.Stdin = file
	out, err := CaptureOutput(cmd)
	return ParseID(out), err
}

// CopyBlob writes the content of blob to destination.
func (o *ObjectStore) CopyBlob(destination io.Writer, blob ID) error {
	if raw, ok := o.buffered[blob]; ok {
		_, err := destination.Write(raw.content)
		return err
	}
	if o.HasPrivateBlob(blob) {
		file, err := os.Open(o.GetPrivateBlobPath(blob))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(destination, file)
		return err
	}
	_, err := o.repo.lookupObject(blob.String(), destination)
	return err
}

// GetPrivateBlobPath returns the path of blob in PrivateDirectory.
func (o *ObjectStore) GetPrivateBlobPath(blob ID) string {
	return filepath.Join(o.PrivateDirectory, blob.String())
}

// HasPrivateBlob reports whether PrivateDirectory contains blob.
func (o *ObjectStore) HasPrivateBlob(blob ID) bool {
	_, exists := o.getPrivateBlobSize(blob)
	return exists
}

func (o *ObjectStore) getPrivateBlobSize(blob ID) (size int64, exists bool) {
	if o.PrivateDirectory == "" || blob.IsZero() {
		return 0, false
	}
	info, err := os.Stat(o.GetPrivateBlobPath(blob))
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

// GetBlobSize returns the size of blob in bytes, or 0 if it is the zero ID or unreadable.
func (o *ObjectStore) GetBlobSize(blob ID) int64 {
	if raw, ok := o.buffered[blob]; ok || blob.IsZero() {
		return int64(len(raw.content))
	}
	if size, isPrivate := o.getPrivateBlobSize(blob); isPrivate {
		return size
	}
	size, _ := o.repo.GetObjectSize(blob.String())
	return size
}

// ReadBlob returns the content of blob. The result is nil only for the zero ID.
func (o *ObjectStore) ReadBlob(blob ID) ([]byte, error) {
	if blob.IsZero() {
		return nil, nil
	}
	content := bytes.NewBuffer([]byte{})
	err := o.CopyBlob(content, blob)
	return content.Bytes(), err
}

// ReadBlobWithLimit returns the content of blob. ok is false if it is unreadable or exceeds maxBytes.
func (o *ObjectStore) ReadBlobWithLimit(blob ID, maxBytes int64) (data []byte, ok bool) {
	if o.GetBlobSize(blob) > maxBytes {
		return nil, false
	}
	data, err := o.ReadBlob(blob)
	return data, err == nil
}

// Flush writes the buffered objects to the repository.
func (o *ObjectStore) Flush() error {
	if len(o.buffered) == 0 {
		return nil
	}
	pack, err := o.repo.encodePack(o.buffered)
	if err != nil {
		return err
	}
	args := []string{"unpack-objects", "-q"}
	if o.Durable {
		args = append([]string{"-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch"}, args...)
	}
	if err := o.repo.runWriteCommand(string(pack), args...); err != nil {
		return err
	}
	o.buffered, o.bufferedBytes = map[ID]rawObject{}, 0
	return nil
}

// AddCommit buffers commit and returns its ID. commit.ID and zero IDs in commit.Parents are ignored.
func (o *ObjectStore) AddCommit(commit Commit) ID {
	return o.addObject(plumbing.CommitObject, encodeCommit(commit))
}

// CreateCommit buffers an unsigned commit authored by Mini-claude. Zero IDs in parents are skipped.
func (o *ObjectStore) CreateCommit(tree ID, message string, parents ...ID) (ID, error) {
	if tree.IsZero() {
		return ID{}, errors.New("cannot create a commit without a tree")
	}
	signature := object.Signature{Name: agentName, Email: agentEmail, When: time.Now()}
	return o.AddCommit(Commit{Tree: tree, Parents: parents, Author: signature, Committer: signature, Message: message + "\n"}), nil
}

// ReadCommit decodes a commit.
func (o *ObjectStore) ReadCommit(id ID) (*Commit, error) {
	content, err := o.readObject(id, plumbing.CommitObject)
	if err != nil {
		return nil, err
	}
	return decodeCommit(id, content)
}
