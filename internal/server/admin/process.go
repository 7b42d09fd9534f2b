package admin

import (
	"fmt"
	"os"
	"time"

	"github.com/zooid/zooid/internal/storage/vfs"
)

// process writes the standard process_* metrics. It leaves out any that the system does not tell.
func (e *prometheusSink) process(started time.Time) {
	e.gauge("process_start_time_seconds", started.Unix(), "The Unix time at which the server started.")
	if used, known := processorTime(); known {
		e.declare("process_cpu_seconds_total", "counter", "The processor time that the process has used, in user and system mode.")
		e.sample("process_cpu_seconds_total", used.Seconds())
	}
	if open, known := openDescriptors(); known {
		e.gauge("process_open_fds", open, "File descriptors that the process has open.")
	}
	if most, known := vfs.DescriptorLimit(); known {
		e.gauge("process_max_fds", most, "The most file descriptors that the process may have open.")
	}
	if virtual, resident, known := memorySize(); known {
		e.gauge("process_virtual_memory_bytes", virtual, "The size of the process's address space.")
		e.gauge("process_resident_memory_bytes", resident, "The physical memory that the process occupies.")
	}
}

func openDescriptors() (count int, known bool) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0, false
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	// Do not count the descriptor of dir itself.
	return len(names) - 1, err == nil
}

// memorySize returns the size of the process in bytes. It is known only on Linux.
func memorySize() (virtual, resident int64, known bool) {
	pages, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(pages), &virtual, &resident)
	}
	page := int64(os.Getpagesize())
	return virtual * page, resident * page, err == nil
}
