// Goroutines take turns at a mutex until stdin ends, and each turn wakes a parked one. Every 20 ms
// it prints the monotonic time and the turns so far.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

var (
	hot   sync.Mutex
	turns atomic.Int64
	sum   uint64
)

func takeTurn() {
	hot.Lock()
	defer hot.Unlock()
	runtime.Gosched() // the waiter that was last woken finds it taken, and parks again
	for i := uint64(0); i < 3000; i++ {
		sum = sum*31 + i
	}
	turns.Add(1)
}

func main() {
	for i := 0; i < 8; i++ {
		go func() {
			for {
				takeTurn()
			}
		}()
	}
	go func() {
		const monotonic = 1
		for range time.Tick(20 * time.Millisecond) {
			var now syscall.Timespec
			syscall.Syscall(syscall.SYS_CLOCK_GETTIME, monotonic, uintptr(unsafe.Pointer(&now)), 0)
			fmt.Println(now.Nano(), turns.Load())
		}
	}()
	os.Stdin.Read(make([]byte, 1))
}
