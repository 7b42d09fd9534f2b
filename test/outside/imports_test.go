package outside

// Go's test cache does not see what a child process compiles. These imports make a change to the
// public packages run the tests again, and make go test download what the programs need.
import (
	_ "github.com/zooid/zooid/embedded"
	_ "github.com/zooid/zooid/recipes"
	_ "github.com/zooid/zooid/zooidtest"
)
