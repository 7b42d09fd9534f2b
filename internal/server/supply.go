package server

import (
	"runtime"
	"sync"

	"github.com/zooid/zooid/internal/core/tree/pages"
)

// supplyMemory lets the other cores get memory from the system while one core builds the tree. They
// begin at the first request, so a small tree costs nothing. After the function `end` has returned,
// the supply has no more blocks.
func supplyMemory() (supply pages.Supply, end func()) {
	const ahead, mostHelpers = 32, 4
	blocks, ended := make(chan []byte, ahead), make(chan struct{})
	var begin sync.Once
	var helpers sync.WaitGroup
	help := func() {
		for {
			block := pages.Alloc[byte](pages.BlockSize)
			select {
			case blocks <- block:
			case <-ended:
				pages.Free(block)
				return
			}
		}
	}
	supply = func() (block []byte) {
		begin.Do(func() {
			for range min(runtime.GOMAXPROCS(0)-1, mostHelpers) {
				helpers.Go(help)
			}
		})
		select {
		case block = <-blocks:
		default:
		}
		return block
	}
	return supply, func() {
		begin.Do(func() {})
		close(ended)
		helpers.Wait()
		close(blocks)
		for block := range blocks {
			pages.Free(block)
		}
	}
}
