// Usage: go_collect churn MILLISECONDS [TRACE_FILE] | stops MILLISECONDS [TRACE_FILE] | descend COUNT
//
// churn allocates on two goroutines beside a live tree. stops does so gently, and stops the world
// often. descend calls a function that outgrows its stack and changes threads, and prints how long
// each call took.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/trace"
	"strconv"
	"sync"
	"time"
)

type tree struct{ left, right *tree }

//go:noinline
func plant(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{plant(depth - 1), plant(depth - 1)}
}

//go:noinline
func descend(depth int) byte {
	var ballast [2048]byte
	ballast[depth] = 1
	if depth == 0 {
		time.Sleep(2 * time.Millisecond)
		return 0
	}
	return descend(depth-1) + ballast[depth/2]
}

func inParallel(count int, work func()) {
	var group sync.WaitGroup
	for i := 0; i < count; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			work()
		}()
	}
	group.Wait()
}

func main() {
	number, _ := strconv.Atoi(os.Args[2])
	if len(os.Args) > 3 {
		file, _ := os.Create(os.Args[3])
		trace.Start(file)
		defer trace.Stop()
	}
	end := time.Now().Add(time.Duration(number) * time.Millisecond)
	switch os.Args[1] {
	case "churn":
		live := plant(19)
		inParallel(2, func() {
			for time.Now().Before(end) {
				plant(10)
			}
		})
		runtime.KeepAlive(live)
	case "stops":
		for time.Now().Before(end) {
			plant(8)
			runtime.GC()
			time.Sleep(2 * time.Millisecond)
		}
	case "descend":
		for i := 0; i < number; i++ {
			inParallel(1, func() {
				start := time.Now()
				descend(20)
				fmt.Printf("{\"ns\": %d}\n", time.Since(start).Nanoseconds())
			})
			time.Sleep(2 * time.Millisecond)
		}
	}
	var statistics runtime.MemStats
	runtime.ReadMemStats(&statistics)
	fmt.Printf("{\"collections\": %d}\n", statistics.NumGC)
}
