package files

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// A folder may hold its user's files, so it cannot be swapped for a new one. Instead the new files are
// written to a staging folder within it, and last a journal. From then on the change counts as made:
// after a crash, the next claim completes it.
const (
	stagingName = ".heed-save"
	journalName = stagingName + "/journal.json"
	stagedFiles = stagingName + "/files"
	lockName    = "training.lock"
)

// A Change is made to a folder all at once.
type Change struct {
	Writes  map[string]Writer
	Removes []string
	Aside   []string // those of Writes that no loader of a model reads
	Adapter bool     // the folder is an adapter's, whose settings and weights have other names
}

// A Writer gives a file its contents.
type Writer func(io.Writer) error

// Bytes returns the writer of data.
func Bytes(data []byte) Writer {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

type journal struct{ Removes, Moves []string }

// Claim makes a folder, keeps other writers out of it, and completes a change that was cut short.
// Folders that it made are gone again after release, if they are empty.
func Claim(dir string) (release func(), err error) {
	var made []string
	for parent := filepath.Clean(dir); !Exists(parent, "") && parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		made = append(made, parent)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another run is writing to %s", dir))
	}
	release = func() {
		if Holds(dir, lockName, nil) {
			_ = os.Remove(lock.Path()) // a lock that is left over does no harm
		}
		lock.Close()
		for _, dir := range made {
			_ = os.Remove(dir)
		}
	}
	if err := complete(dir); err != nil {
		release()
		return nil, fmt.Errorf("completing the last save in %s: %w", dir, err)
	}
	return release, nil
}

// Names returns those of the files that the change touches.
func (c Change) Names() []string {
	return slices.Concat(slices.Sorted(maps.Keys(c.Writes)), c.Removes)
}

// Check refuses a change that could be made only in part, or that would reach out of dir through a link.
func (c Change) Check(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range c.Names() {
		if info, err := root.Lstat(name); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder, where a file must go", filepath.Join(dir, name))
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("in %s: %w", dir, err)
		}
	}
	return nil
}

// Commit makes the change to a folder that has been claimed.
func (c Change) Commit(dir string) error {
	if err := c.stage(dir); err != nil {
		return errors.Join(err, os.RemoveAll(filepath.Join(dir, stagingName)))
	}
	return complete(dir)
}

func (c Change) stage(dir string) error {
	if err := cmp.Or(os.MkdirAll(dir, 0o777), c.Check(dir)); err != nil {
		return err
	}
	j := journal{Removes: c.Removes, Moves: slices.Sorted(maps.Keys(c.Writes))}
	for _, name := range j.Moves {
		if err := writeSynced(filepath.Join(dir, stagedFiles, name), c.Writes[name]); err != nil {
			return err
		}
	}
	// Unless only the weights change, config.json goes first and comes back last, so that no mixture loads.
	configName, weightsName := ConfigName, WeightsName
	if c.Adapter {
		configName, weightsName = AdapterConfig, AdapterWeights
	}
	mixes := func(name string) bool { return name != weightsName && !slices.Contains(c.Aside, name) }
	if slices.ContainsFunc(c.Names(), mixes) {
		if c.Writes[configName] == nil {
			config, err := os.ReadFile(filepath.Join(dir, configName))
			if err = cmp.Or(err, writeSynced(filepath.Join(dir, stagedFiles, configName), Bytes(config))); err != nil {
				return err
			}
		}
		j.Removes = slices.Insert(j.Removes, 0, configName)
		j.Moves = append(slices.DeleteFunc(j.Moves, func(name string) bool { return name == configName }), configName)
	}
	syncFolder(filepath.Join(dir, stagedFiles))
	file := filepath.Join(dir, journalName)
	if err := writeSynced(file+".part", func(w io.Writer) error { return json.NewEncoder(w).Encode(j) }); err != nil {
		return err
	}
	defer syncFolder(filepath.Dir(file))
	return os.Rename(file+".part", file)
}

// complete carries out the journal, if there is one. It can be cut short and repeated.
func complete(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var j journal
	if text, err := root.ReadFile(journalName); err == nil {
		if err := json.Unmarshal(text, &j); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	moves := slices.DeleteFunc(j.Moves, func(name string) bool { return !Exists(dir, path.Join(stagedFiles, name)) })
	for i := 0; i < len(j.Removes) && len(moves) > 0; i++ {
		name := j.Removes[i]
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if parent := path.Dir(name); parent != "." {
			_ = root.Remove(parent) // only if it is empty
		}
	}
	for _, name := range moves {
		if err := cmp.Or(root.MkdirAll(path.Dir(name), 0o777), root.Rename(path.Join(stagedFiles, name), name)); err != nil {
			return err
		}
	}
	syncFolder(dir)
	return root.RemoveAll(stagingName)
}

func writeSynced(name string, write Writer) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return cmp.Or(write(out), out.Flush(), file.Sync(), file.Close())
}

// syncFolder makes new names outlast a loss of power, on the systems that allow it.
func syncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// Exists reports whether dir has something of that name.
func Exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// Holds reports whether a file has just these contents.
func Holds(dir, name string, data []byte) bool {
	if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() != int64(len(data)) || !info.Mode().IsRegular() {
		return false
	}
	present, err := os.ReadFile(filepath.Join(dir, name))
	return err == nil && bytes.Equal(present, data)
}
