package session

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"miniclaude/gitops"
)

// The pre-image cache contains, by blob ID, a copy of each file that git could not restore. Its two indexes
// are keyed by fingerprint, so that a file is read again only after it has changed.
const (
	preimageDirectory  = "preimages"
	identicalIndexName = "identical"   // the fingerprints of the files that equal their blob, 8 bytes each
	copyIndexName      = "copies.json" // the blob ID of each copied file
)

func getPreimagePath(r *gitops.Repo, name string) string {
	return filepath.Join(r.GetStatePath(preimageDirectory), name)
}

// computeFingerprint identifies one version of the file name, together with its blob in the index.
func computeFingerprint(name string, metadata fileMetadata, blob gitops.ID) uint64 {
	buffer := make([]byte, 0, 256)
	for _, value := range [...]uint64{uint64(metadata.size), uint64(metadata.modTime), uint64(metadata.changeTime), metadata.inode} {
		buffer = binary.LittleEndian.AppendUint64(buffer, value)
	}
	hasher := fnv.New64a()
	hasher.Write(append(append(buffer, blob.String()...), name...))
	return hasher.Sum64()
}

// preimageCache is the cache during one capture of the whole work tree.
type preimageCache struct {
	repo     *gitops.Repo
	scanTime int64 // a file changed at or after this time may change again with the same fingerprint

	storedIdentical map[uint64]struct{} // nil until isIdentical loads it
	storedCopies    map[uint64]gitops.ID

	identical []uint64 // replaces storedIdentical, unless it is empty

	mutex      sync.Mutex
	copies     map[uint64]gitops.ID
	usedCopies map[string]bool
}

// loadPreimageCache treats a missing or damaged index as empty.
func loadPreimageCache(r *gitops.Repo, scanTime int64) *preimageCache {
	cache := &preimageCache{repo: r, scanTime: scanTime, copies: map[uint64]gitops.ID{}, usedCopies: map[string]bool{}}
	data, _ := os.ReadFile(getPreimagePath(r, copyIndexName))
	_ = json.Unmarshal(data, &cache.storedCopies)
	return cache
}

// isIdentical reports whether the file with this fingerprint is known to equal its blob.
func (c *preimageCache) isIdentical(fingerprint uint64) bool {
	if c.storedIdentical == nil {
		data, _ := os.ReadFile(getPreimagePath(c.repo, identicalIndexName))
		for c.storedIdentical = make(map[uint64]struct{}, len(data)/8); len(data) >= 8; data = data[8:] {
			c.storedIdentical[binary.LittleEndian.Uint64(data)] = struct{}{}
		}
	}
	_, isStored := c.storedIdentical[fingerprint]
	return isStored
}

// saveCopy ensures that the cache has a copy of the file name. It is safe for concurrent use.
func (c *preimageCache) saveCopy(name string, metadata fileMetadata, fingerprint uint64) (file File, err error) {
	blob, isCached := c.storedCopies[fingerprint]
	if copied := statPath(getPreimagePath(c.repo, blob.String())); isCached && copied.exists && copied.size == metadata.size {
		file = metadata.newFile(blob)
	} else if file, err = copyWorkTreeFile(c.repo, name, c.repo.GetStatePath(preimageDirectory)); err != nil {
		return file, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.usedCopies[file.Blob.String()] = true; metadata.changeTime < c.scanTime {
		c.copies[fingerprint] = file.Blob
	}
	return file, nil
}

// newFile returns the File that has this metadata and the content blob.
func (m fileMetadata) newFile(blob gitops.ID) File {
	if m.mode.IsRegular() {
		return File{Blob: blob, Perm: m.mode.Perm()}
	}
	return File{Blob: blob, Link: true}
}

// saveIndexes writes the indexes that changed, and deletes the copies that this capture did not use.
func (c *preimageCache) saveIndexes() error {
	if err := os.MkdirAll(c.repo.GetStatePath(preimageDirectory), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.repo.GetStatePath(preimageDirectory))
	for _, entry := range entries {
		if name := entry.Name(); !c.usedCopies[name] && name != identicalIndexName && name != copyIndexName {
			err = errors.Join(err, os.Remove(getPreimagePath(c.repo, name)))
		}
	}
	if len(c.identical) > 0 {
		data, _ := binary.Append(nil, binary.LittleEndian, c.identical) // a slice of integers always encodes
		err = errors.Join(err, os.WriteFile(getPreimagePath(c.repo, identicalIndexName), data, 0o600))
	}
	return errors.Join(err, c.writeCopyIndex())
}

// saveCopyIndex adds this capture's copies to the stored index, and deletes nothing.
func (c *preimageCache) saveCopyIndex() error {
	maps.Copy(c.copies, c.storedCopies)
	return c.writeCopyIndex()
}

func (c *preimageCache) writeCopyIndex() error {
	if maps.Equal(c.copies, c.storedCopies) {
		return nil
	}
	return os.WriteFile(getPreimagePath(c.repo, copyIndexName), encodeJSONLine(c.copies), 0o600)
}

// copyWorkTreeFile copies the file name into directory, under its blob ID. A missing file gives the zero File.
func copyWorkTreeFile(r *gitops.Repo, name, directory string) (File, error) {
	content, _, file, err := openFile(r, name)
	if content == nil || err != nil {
		return File{}, err
	}
	defer content.Close()
	if file.Blob, err = copyContent(r, content, directory); err != nil {
		return File{}, fmt.Errorf("cannot back up %s: %s", name, err.Error()) // not wrapped: fs.ErrPermission means that name is unreadable
	}
	return file, nil
}

// copyContent saves content in directory with mode 0600, under its blob ID. It clones a file where the file system can.
func copyContent(r *gitops.Repo, content io.Reader, directory string) (gitops.ID, error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return gitops.ID{}, err
	}
	temporary := filepath.Join(directory, "new-"+generateRandomID())
	defer os.Remove(temporary)
	source, isFile := content.(*os.File)
	isCloned := isFile && cloneFile(source, temporary) == nil
	copied, err := os.OpenFile(temporary, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return gitops.ID{}, err
	}
	defer copied.Close()
	if !isCloned {
		if _, err := io.Copy(copied, content); err != nil {
			return gitops.ID{}, err
		}
	}
	// The copy is hashed, because the source may be changing.
	size := statPath(temporary).size
	hasher := r.NewBlobHasher(size)
	if _, err := io.CopyN(hasher, io.NewSectionReader(copied, 0, size), size); err != nil {
		return gitops.ID{}, err
	}
	if err := copied.Close(); err != nil {
		return gitops.ID{}, err
	}
	return hasher.GetID(), os.Rename(temporary, filepath.Join(directory, hasher.GetID().String()))
}
