package replica

// NoteFreeSpace takes a result of FreeSpace, so that Ready need not rely on the
// last periodic measurement.
func (r *Replica) NoteFreeSpace(free int64, unknown error) { r.history.NoteFreeSpace(free, unknown) }
