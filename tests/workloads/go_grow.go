// Usage: go_grow growing|steady MEGABYTES
//
// With `growing`, a goroutine on each processor makes small objects and keeps them all, so that an
// allocation must sweep far to find free space, and fault in fresh pages. With `steady`, one
// goroutine does as many steps on an object that it already has.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
)

type entry struct {
	next    *entry
	payload [56]byte
}

const entriesPerMegabyte = 1 << 20 / 64

//go:noinline
func remember(cache *entry) *entry {
	return &entry{next: cache}
}

//go:noinline
func lookUp(cache *entry) *entry {
	for i := range cache.payload {
		cache.payload[i] += byte(i)
	}
	return cache
}

func main() {
	megabytes, _ := strconv.Atoi(os.Args[2])
	step, workers := remember, runtime.GOMAXPROCS(0)
	if os.Args[1] == "steady" {
		step, workers = lookUp, 1
	}
	var group sync.WaitGroup
	for i := 0; i < workers; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			cache := remember(nil)
			for j := 0; j < megabytes*entriesPerMegabyte/workers; j++ {
				cache = step(cache)
			}
		}()
	}
	group.Wait()
}
