package session

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"miniclaude/gitops/gittest"
)

func TestBackupIsClonedOnXFS(t *testing.T) {
	gittest.RequireTool(t, "mkfs.xfs")
	directory := t.TempDir()
	script := exec.Command("sh", "-c", "truncate -s 320M image && mkfs.xfs -q -m reflink=1 image && mkdir mount && mount -o loop image mount")
	script.Dir = directory
	if output, err := script.CombinedOutput(); err != nil {
		gittest.SkipOutsideCI(t, "cannot mount an XFS image: "+string(output))
	}
	mount := filepath.Join(directory, "mount")
	t.Cleanup(func() { requireNoError(t, syscall.Unmount(mount, syscall.MNT_DETACH)) })
	readFreeBytes := func() int64 {
		var stat syscall.Statfs_t
		requireNoError(t, syscall.Statfs(mount, &stat))
		return int64(stat.Bfree) * stat.Bsize
	}
	f := newRepositoryFixture(t, ignoreRules).copyRepository(t, filepath.Join(mount, "work"))
	t.Cleanup(f.Close)
	content := strings.Repeat("row\n", 4<<20)
	f.writeFile("dev.sqlite", content)
	freeBytes := readFreeBytes()
	f.runCommandStep(func() { requireNoError(t, os.Chmod(f.GetAbsolutePath("dev.sqlite"), 0o400)) })
	if usedBytes := freeBytes - readFreeBytes(); usedBytes > int64(len(content)/4) {
		t.Fatalf("the backups of %d bytes use %d bytes, expected clones", len(content), usedBytes)
	}
	f.runCommandStep(func() { f.removePath("dev.sqlite") })
	f.undoSteps(Selection{})
	assertEqual(t, f.readFile("dev.sqlite") == content, true)
}
