package gitops

// This file encodes the parts of git's formats that contain object IDs. go-git v5 fixes
// the ID length at compile time, so its codecs cannot serve both SHA-1 and SHA-256.

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// TreeEntry is a direct child of a tree.
type TreeEntry struct {
	Name string
	Entry
}

func (e TreeEntry) getSortKey() string {
	if e.Mode == filemode.Dir {
		return e.Name + "/"
	}
	return e.Name
}

// encodeTree sorts entries in git's order and returns the content of their tree.
func encodeTree(entries []TreeEntry) (content []byte) {
	slices.SortFunc(entries, func(a, b TreeEntry) int { return strings.Compare(a.getSortKey(), b.getSortKey()) })
	for _, entry := range entries {
		content = entry.ID.appendDigest(fmt.Appendf(content, "%o %s\x00", uint32(entry.Mode), entry.Name))
	}
	return content
}

func (f ObjectFormat) decodeTree(content []byte) (entries []TreeEntry, err error) {
	for size := f.getDigestSize(); len(content) > 0; content = content[size:] {
		var header []byte
		header, content, _ = bytes.Cut(content, []byte{0})
		octalMode, name, _ := strings.Cut(string(header), " ")
		mode, err := filemode.New(octalMode)
		if err != nil || name == "" || len(content) < size {
			return nil, fmt.Errorf("malformed tree entry %q", header)
		}
		entries = append(entries, TreeEntry{name, Entry{mode, decodeID(content[:size])}})
	}
	return entries, nil
}

// Commit is a decoded commit, without its cryptographic signature and other optional headers.
type Commit struct {
	ID, Tree          ID
	Parents           []ID
	Author, Committer object.Signature
	Message           string
}

func encodeCommit(commit Commit) []byte {
	var content bytes.Buffer
	fmt.Fprintf(&content, "tree %s\n", commit.Tree)
	for _, parent := range commit.Parents {
		if !parent.IsZero() {
			fmt.Fprintf(&content, "parent %s\n", parent)
		}
	}
	content.WriteString("author ")
	_ = commit.Author.Encode(&content) // an in-memory write cannot fail
	content.WriteString("\ncommitter ")
	_ = commit.Committer.Encode(&content)
	content.WriteString("\n\n" + commit.Message)
	return content.Bytes()
}

func decodeCommit(id ID, content []byte) (*Commit, error) {
	headers, message, _ := strings.Cut(string(content), "\n\n")
	commit := &Commit{ID: id, Message: message}
	for line := range strings.SplitSeq(headers, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key { // a continuation line has an empty key
		case "tree":
			commit.Tree = ParseID(value)
		case "parent":
			commit.Parents = append(commit.Parents, ParseID(value))
		case "author":
			commit.Author.Decode([]byte(value))
		case "committer":
			commit.Committer.Decode([]byte(value))
		}
	}
	if commit.Tree.IsZero() {
		return nil, fmt.Errorf("commit %s has no tree", id.FormatShort())
	}
	return commit, nil
}

// encodePack returns a pack of objects. Without deltas, only its checksum depends on the object format.
func (f ObjectFormat) encodePack(objects map[ID]rawObject) ([]byte, error) {
	storage := memory.NewStorage()
	for _, raw := range objects {
		encoded := &plumbing.MemoryObject{}
		encoded.SetType(raw.objectType)
		_, _ = encoded.Write(raw.content) // an in-memory write cannot fail
		if _, err := storage.SetEncodedObject(encoded); err != nil {
			return nil, err
		}
	}
	var pack bytes.Buffer
	if _, err := packfile.NewEncoder(&pack, storage, false).Encode(slices.Collect(maps.Keys(storage.Objects)), 0); err != nil {
		return nil, err
	}
	return f.appendChecksum(pack.Bytes()[:pack.Len()-sha1.Size]), nil
}

func (f ObjectFormat) appendChecksum(content []byte) []byte {
	checksum := f.newHash()
	checksum.Write(content)
	return checksum.Sum(content)
}

// The layout of a version 2 index; see gitformat-index(5).
const (
	indexSignature     = "DIRC\x00\x00\x00\x02"
	indexModeOffset    = 24 // in an entry, after the timestamps, device and inode
	indexDigestOffset  = 40
	indexMaxNameLength = 0xfff
	indexAlignment     = 8
)

// encodeIndex returns an index of the entries that are present, without stat data or extensions.
func (f ObjectFormat) encodeIndex(entries map[string]Entry) []byte {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(path string) bool { return !entries[path].IsPresent() })
	content := binary.BigEndian.AppendUint32([]byte(indexSignature), uint32(len(paths)))
	for _, path := range paths {
		record := make([]byte, indexDigestOffset)
		binary.BigEndian.PutUint32(record[indexModeOffset:], uint32(entries[path].Mode))
		record = binary.BigEndian.AppendUint16(entries[path].ID.appendDigest(record), uint16(min(len(path), indexMaxNameLength)))
		record = append(record, path...)
		content = append(append(content, record...), make([]byte, indexAlignment-len(record)%indexAlignment)...)
	}
	return f.appendChecksum(content)
}

// decodeIndex returns the entries of a version 2 index. It ignores flags and extensions.
func (f ObjectFormat) decodeIndex(content []byte) (map[string]Entry, error) {
	errMalformed := errors.New("the temporary index is truncated or not in version 2")
	content, ok := bytes.CutPrefix(content, []byte(indexSignature))
	if !ok || len(content) < 4 {
		return nil, errMalformed
	}
	entries, flagsOffset := map[string]Entry{}, indexDigestOffset+f.getDigestSize()
	entryCount, content := binary.BigEndian.Uint32(content), content[4:]
	for range entryCount {
		path, _, _ := bytes.Cut(content[min(flagsOffset+2, len(content)):], []byte{0})
		recordSize := (flagsOffset + 2 + len(path) + indexAlignment) &^ (indexAlignment - 1)
		if len(content) < recordSize {
			return nil, errMalformed
		}
		entries[string(path)] = Entry{filemode.FileMode(binary.BigEndian.Uint32(content[indexModeOffset:])), decodeID(content[indexDigestOffset:flagsOffset])}
		content = content[recordSize:]
	}
	return entries, nil
}
