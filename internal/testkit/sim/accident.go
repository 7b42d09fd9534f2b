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

// This file has what operators and disks do to the files of a stopped server.

const sectorSize = 512

// files returns the paths of the server's files whose names have a prefix.
func (s *Server) files(prefix string) []string {
	return slices.DeleteFunc(s.FS.Names(), func(path string) bool { return !strings.HasPrefix(filepath.Base(path), prefix) })
}

// must stops the run if the simulator cannot do something to a disk that has no fault.
func (w *World) must(err error) {
	if err != nil {
		panic(fmt.Sprintf("sim: %v", err))
	}
}

func (s *Server) read(path string) []byte {
	size, err := s.FS.Size(path)
	s.world.must(err)
	data := make([]byte, size)
	s.edit(path, func(f vfs.File) error {
		_, err := io.ReadFull(io.NewSectionReader(f, 0, size), data)
		return err
	})
	return data
}

// edit changes a file durably.
func (s *Server) edit(path string, change func(vfs.File) error) {
	f, err := s.FS.OpenWrite(path)
	s.world.must(err)
	s.world.must(errors.Join(change(f), f.Sync(), f.Close()))
}

// overwrite replaces bytes within a file, and leaves its size as it is.
func (s *Server) overwrite(path string, offset int, data []byte) {
	data = data[:min(len(data), len(s.read(path))-offset)]
	s.edit(path, func(f vfs.File) error {
		_, err := f.WriteAt(data, int64(offset))
		return err
	})
}

// shutDown kills the process, and lets the machine write its cache to the disk.
func (s *Server) shutDown() {
	s.Kill()
	s.FS.SetFault(nil)
	s.FS.SetFull(false)
	for _, path := range s.FS.Names() {
		s.edit(path, func(vfs.File) error { return nil })
		s.world.must(s.FS.SyncDir(filepath.Dir(path)))
	}
}

// copyDisk returns a copy of the server's volume, as a snapshot of that volume would.
func (s *Server) copyDisk() *memfs.FS {
	disk := s.FS.Kill()
	disk.SetFull(false)
	disk.SetFault(nil)
	return disk
}

// mount gives the server another volume.
func (s *Server) mount(disk *memfs.FS) {
	s.Kill()
	s.FS = disk
}

func (s *Server) wipe() { s.mount(memfs.New()) }

// remove deletes the files whose names have a prefix.
func (s *Server) remove(prefix string) {
	for _, path := range s.files(prefix) {
		s.world.must(errors.Join(s.FS.Remove(path), s.FS.SyncDir(filepath.Dir(path))))
	}
}

// flipBit inverts one bit of a file's last byte. In an epoch file that is the lowest digit.
func (s *Server) flipBit(path string, bit int) {
	data := s.read(path)
	s.overwrite(path, len(data)-1, []byte{data[len(data)-1] ^ 1<<bit})
}

// raiseCurrentEpoch makes currentEpoch equal to acceptedEpoch, as one flipped bit can.
func (s *Server) raiseCurrentEpoch() {
	s.setEpoch("currentEpoch", s.read(s.files("acceptedEpoch")[0]))
}

// setEpoch writes an epoch that has no fewer digits than the file's.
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
	return len(strings.TrimRight(string(s.read(path)), "\x00"))
}

// cutEnd takes the last n bytes of data from a file.
func (s *Server) cutEnd(path string, n int) {
	size := max(0, s.dataSize(path)-n)
	s.edit(path, func(f vfs.File) error { return f.Truncate(int64(size)) })
}

// foreignDisk returns the volume of a member of another ensemble, which has had
// a write in each of the given number of epochs.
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
