// Computes in an inlined call inside a leaf with no frame, then allocates, which makes the runtime
// work on its system stack.
package main

import "time"

var sink uint64
var kept [64][]*int

func inlined(x uint64) uint64 {
	for i := 0; i < 200000; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

//go:noinline
func leaf() {
	sink = inlined(sink) // the call of inlined
}

//go:noinline
func caller() {
	for start := time.Now(); time.Since(start) < 150*time.Millisecond; {
		leaf()
	}
}

//go:noinline
func allocator() {
	for i, start := 0, time.Now(); time.Since(start) < 250*time.Millisecond; i++ {
		kept[i%len(kept)] = make([]*int, 8192)
	}
}

func main() {
	caller()
	allocator()
}
