package cmd_test

import (
	"log"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs"
	"github.com/hanwen/go-fuse/v2/fuse/pathfs"
	"golang.org/x/text/unicode/norm"
)

func init() { platformBinaries["serve-insensitive-fs"] = serveInsensitiveFileSystem }

// serveInsensitiveFileSystem implements `serve-insensitive-fs BACKING MOUNTPOINT`. Until it is
// interrupted, it serves BACKING as APFS would: names are preserved, and compared ignoring case and normalisation.
func serveInsensitiveFileSystem() {
	backing, _ := filepath.Abs(os.Args[1])
	root := pathfs.NewPathNodeFs(&insensitiveFileSystem{pathfs.NewLoopbackFileSystem(backing), backing}, nil).Root()
	// Zero timeouts stop the kernel from caching one spelling after another has changed.
	server, _, err := nodefs.Mount(os.Args[2], root, &fuse.MountOptions{DirectMountStrict: true}, &nodefs.Options{})
	if err != nil {
		log.Fatal(err)
	}
	go server.Serve()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	<-signals
	if err := syscall.Unmount(os.Args[2], syscall.MNT_DETACH); err != nil {
		log.Fatal(err)
	}
}

type insensitiveFileSystem struct {
	pathfs.FileSystem
	backing string
}

// resolveName returns name with each existing component spelled as it is in the backing directory.
func (f *insensitiveFileSystem) resolveName(name string) (resolved string) {
	for component := range strings.SplitSeq(name, "/") {
		if _, err := os.Lstat(path.Join(f.backing, resolved, component)); err != nil {
			entries, _ := os.ReadDir(path.Join(f.backing, resolved))
			for _, entry := range entries {
				if strings.EqualFold(norm.NFC.String(entry.Name()), norm.NFC.String(component)) {
					component = entry.Name()
				}
			}
		}
		resolved = path.Join(resolved, component)
	}
	return resolved
}

func (f *insensitiveFileSystem) Rename(source, destination string, c *fuse.Context) fuse.Status {
	source, target := f.resolveName(source), f.resolveName(destination)
	if target == source {
		target = path.Join(path.Dir(source), path.Base(destination))
	}
	return f.FileSystem.Rename(source, target, c)
}

func (f *insensitiveFileSystem) GetAttr(name string, c *fuse.Context) (*fuse.Attr, fuse.Status) {
	return f.FileSystem.GetAttr(f.resolveName(name), c)
}

func (f *insensitiveFileSystem) Chmod(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Chmod(f.resolveName(name), mode, c)
}

func (f *insensitiveFileSystem) Utimens(name string, accessTime, modTime *time.Time, c *fuse.Context) fuse.Status {
	return f.FileSystem.Utimens(f.resolveName(name), accessTime, modTime, c)
}

func (f *insensitiveFileSystem) Truncate(name string, size uint64, c *fuse.Context) fuse.Status {
	return f.FileSystem.Truncate(f.resolveName(name), size, c)
}

func (f *insensitiveFileSystem) Access(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Access(f.resolveName(name), mode, c)
}

func (f *insensitiveFileSystem) Mkdir(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Mkdir(f.resolveName(name), mode, c)
}

func (f *insensitiveFileSystem) Rmdir(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Rmdir(f.resolveName(name), c)
}

func (f *insensitiveFileSystem) Unlink(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Unlink(f.resolveName(name), c)
}

func (f *insensitiveFileSystem) Open(name string, flags uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Open(f.resolveName(name), flags, c)
}

func (f *insensitiveFileSystem) Create(name string, flags, mode uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Create(f.resolveName(name), flags, mode, c)
}

func (f *insensitiveFileSystem) OpenDir(name string, c *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return f.FileSystem.OpenDir(f.resolveName(name), c)
}
