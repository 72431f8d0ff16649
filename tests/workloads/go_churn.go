// Usage: go_churn MILLISECONDS TRACE_FILE
//
// Builds 64 MB of trees, and then, under Go's tracer, replaces them from two goroutines as fast as
// it can.
package main

import (
	"os"
	"runtime/trace"
	"strconv"
	"sync"
	"time"
)

type tree struct {
	left, right *tree
	payload     [6]int
}

//go:noinline
func plant(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{left: plant(depth - 1), right: plant(depth - 1)}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	var forests [2][4096]*tree
	for i := range forests[0] {
		forests[0][i], forests[1][i] = plant(6), plant(6)
	}
	file, _ := os.Create(os.Args[2])
	trace.Start(file)
	defer trace.Stop()
	end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
	var group sync.WaitGroup
	for i := range forests {
		group.Add(1)
		go func(forest *[4096]*tree) {
			defer group.Done()
			for j := 0; time.Now().Before(end); j++ {
				forest[j%len(forest)] = plant(6)
			}
		}(&forests[i])
	}
	group.Wait()
}
