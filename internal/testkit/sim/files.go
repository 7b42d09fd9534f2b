package sim

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// This file has the operations that read, damage or replace a server's files, as an operator
// or a failing disk might.

const sectorSize = 512

// files returns the sorted paths of the server's files whose names start with prefix.
func (s *Server) files(prefix string) []string {
	return slices.DeleteFunc(s.FS.Names(), func(path string) bool { return !strings.HasPrefix(filepath.Base(path), prefix) })
}

// must panics if err is not nil. It is for the simulator's own file operations, which have no
// reason to fail.
func (w *World) must(err error) {
	if err != nil {
		panic(fmt.Sprintf("sim: %v", err))
	}
}

func (s *Server) readFile(path string) []byte {
	size, err := s.FS.Size(path)
	s.world.must(err)
	data := make([]byte, size)
	s.edit(path, func(f vfs.File) error {
		_, err := io.ReadFull(io.NewSectionReader(f, 0, size), data)
		return err
	})
	return data
}

// edit opens a file, passes it to the function `change`, and then fsyncs the file.
func (s *Server) edit(path string, change func(vfs.File) error) {
	f, err := s.FS.OpenWrite(path)
	s.world.must(err)
	s.world.must(errors.Join(change(f), f.Sync(), f.Close()))
}

// overwrite replaces bytes within a file, without changing the file's size.
func (s *Server) overwrite(path string, offset int, data []byte) {
	data = data[:min(len(data), len(s.readFile(path))-offset)]
	s.edit(path, func(f vfs.File) error {
		_, err := f.WriteAt(data, int64(offset))
		return err
	})
}

// shutDown kills the process and makes all of its writes durable, as a clean shutdown of the
// machine would. It also stops simulating I/O errors and a full disk, so that the files can be
// edited.
func (s *Server) shutDown() {
	s.Kill()
	s.FS.SetFault(nil)
	s.FS.SetFull(false)
	for _, path := range s.FS.Names() {
		s.edit(path, func(vfs.File) error { return nil })
		s.world.must(s.FS.SyncDir(filepath.Dir(path)))
	}
}

// copyDisk returns a copy of the server's disk with all that has been written to it, like a
// volume snapshot.
func (s *Server) copyDisk() *memfs.FS {
	disk := s.FS.Kill()
	disk.SetFull(false)
	disk.SetFault(nil)
	return disk
}

// mount kills the server's process, and replaces its disk.
func (s *Server) mount(disk *memfs.FS) {
	s.Kill()
	s.FS = disk
}

func (s *Server) wipe() { s.mount(memfs.New()) }

// remove durably deletes the server's files whose names start with prefix.
func (s *Server) remove(prefix string) {
	for _, path := range s.files(prefix) {
		s.world.must(errors.Join(s.FS.Remove(path), s.FS.SyncDir(filepath.Dir(path))))
	}
}

// flipBit inverts one bit of a file's last byte. In an epoch file, that byte is the last
// decimal digit of the epoch.
func (s *Server) flipBit(path string, bit int) {
	data := s.readFile(path)
	s.overwrite(path, len(data)-1, []byte{data[len(data)-1] ^ 1<<bit})
}

// raiseCurrentEpoch overwrites the currentEpoch file with the value in acceptedEpoch. On a
// real disk, one flipped bit can have that effect.
func (s *Server) raiseCurrentEpoch() {
	s.setEpoch("currentEpoch", s.readFile(s.files("acceptedEpoch")[0]))
}

// setEpoch overwrites the named epoch file. It does not truncate the file, so the new value
// must have at least as many digits as the old value.
func (s *Server) setEpoch(name string, epoch []byte) {
	s.edit(s.files(name)[0], func(f vfs.File) error {
		_, err := f.WriteAt(epoch, 0)
		return err
	})
}

func (s *Server) zeroSector(path string, sector int) {
	s.overwrite(path, sector*sectorSize, make([]byte, sectorSize))
}

// dataSize returns the size of a file without the zeros at its end.
func (s *Server) dataSize(path string) int {
	return len(strings.TrimRight(string(s.readFile(path)), "\x00"))
}

// cutEnd removes the last n bytes of data from a file. Zeros at the end of the file do not
// count as data, and are removed too.
func (s *Server) cutEnd(path string, n int) {
	size := max(0, s.dataSize(path)-n)
	s.edit(path, func(f vfs.File) error { return f.Truncate(int64(size)) })
}

// foreignDisk runs a separate ensemble through the given number of epochs, with a write in
// each, and returns the disk of one of its members.
func (w *World) foreignDisk(epochs int) *memfs.FS {
	const patience = time.Minute
	other := New(Options{Seed: w.rng.Uint64(), Voters: 3, LogDir: w.opts.LogDir})
	defer other.Close()
	for _, s := range other.Servers {
		s.Skew(-24 * time.Hour)
	}
	for epoch := 1; ; epoch++ {
		c := other.NewClient(nil, patience)
		other.Until(patience, c.Connected)
		other.Until(patience, c.Write(Create(fmt.Sprint("/foreign", epoch), nil, wire.Persistent)).Done)
		c.Vanish()
		other.Until(patience, other.Converged)
		other.Run(SilenceLimit)
		for _, s := range other.Servers {
			s.shutDown()
		}
		if epoch == epochs {
			return other.Servers[0].copyDisk()
		}
		for _, s := range other.Servers {
			s.Start()
		}
	}
}
