//go:build unix && !linux

package pages

func mapFlags(uintptr) int { return 0 }
func advise([]byte)        {}
