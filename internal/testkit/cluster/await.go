package cluster

import (
	"fmt"
	"time"
)

// Await polls the condition until it is true. After 30 seconds it returns an error that says
// "gave up waiting until " followed by the text in `what`.
func Await(what string, condition func() bool) error {
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}
