//go:build linux && amd64

package main

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxFiles bounds the archive, which the guest holds twice while unpacking it.
const maxFiles = memorySize / 4

// guestEnv returns the variables that the guest inherits.
func guestEnv(environ []string) []string {
	return slices.DeleteFunc(environ, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !strings.HasPrefix(name, "HEED_") && name != "GODEBUG" && name != "GOMAXPROCS" && name != "GOTRACEBACK"
	})
}

// inputs lists the files and folders that a test running in dir may read.
func inputs(dir, vectors string) []string {
	root := moduleRoot(dir)
	paths := []string{filepath.Join(root, "go.mod"), filepath.Join(root, "testdata"), filepath.Join(dir, "testdata")}
	if filepath.IsAbs(vectors) {
		paths = append(paths, filepath.Clean(vectors))
	} else if vectors != "" {
		paths = append(paths, filepath.Join(root, vectors))
	}
	// What is absent is for the test to complain of, as it would on the host.
	return slices.DeleteFunc(paths, absent)
}

// moduleRoot returns the nearest folder at or above dir with a go.mod, or else dir.
func moduleRoot(dir string) string {
	for root := dir; root != "/"; root = filepath.Dir(root) {
		if !absent(filepath.Join(root, "go.mod")) {
			return root
		}
	}
	return dir
}

func absent(path string) bool {
	_, err := os.Stat(path)
	return os.IsNotExist(err)
}

// pack returns the guest's whole file system.
func pack(j job, vectors string) ([]byte, error) {
	a := archive{has: map[string]bool{"/": true}}
	for _, dir := range []string{"/dev", "/proc", "/sys", "/tmp", j.Dir} {
		a.add(dir, unix.S_IFDIR, nil)
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(j); err != nil {
		return nil, err
	}
	a.add(jobPath, unix.S_IFREG, encoded.Bytes())
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	a.add(initPath, unix.S_IFREG, self)
	for _, path := range append(inputs(j.Dir, vectors), j.Args[0]) {
		if err := a.addTree(path); err != nil {
			return nil, err
		}
	}
	a.record("TRAILER!!!", 0, nil)
	return a.data, nil
}

// An archive is in cpio's "newc" format, which Linux unpacks as it boots.
type archive struct {
	data []byte
	has  map[string]bool
}

// addTree copies a file or folder from the host, following symbolic links.
func (a *archive) addTree(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if int64(len(a.data))+info.Size() > maxFiles {
		return fmt.Errorf("%s takes the guest's files past %d MiB", path, maxFiles>>20)
	}
	if info.Mode().IsRegular() {
		content, err := os.ReadFile(path)
		a.add(path, unix.S_IFREG, content)
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	a.add(path, unix.S_IFDIR, nil)
	for _, entry := range entries {
		if err := a.addTree(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// add adds a file or folder once, after the folders above it.
func (a *archive) add(path string, kind int, content []byte) {
	if a.has[path] {
		return
	}
	a.has[path] = true
	a.add(filepath.Dir(path), unix.S_IFDIR, nil)
	a.record(path, kind|0o755, content)
}

func (a *archive) record(name string, mode int, content []byte) {
	a.data = append(a.data, "070701"...)
	// Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum.
	for _, field := range []int{0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		a.data = fmt.Appendf(a.data, "%08x", field)
	}
	a.data = pad(append(a.data, name+"\x00"...), 4)
	a.data = pad(append(a.data, content...), 4)
}

// pad extends b with zeros to a multiple of n bytes.
func pad(b []byte, n int) []byte {
	return append(b, make([]byte, (n-len(b)%n)%n)...)
}
