package admin

import "time"

// processorTime is not known on Windows, where only tests run a server.
func processorTime() (used time.Duration, known bool) { return 0, false }
