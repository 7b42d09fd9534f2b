package cluster

import (
	"fmt"
	"time"
)

// Await polls until holds does, and fails if that takes half a minute.
func Await(what string, condition func() bool) error {
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}
