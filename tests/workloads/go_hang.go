// Usage: go_hang sync|dump|syscall
//
// Prints "ready". At a line of input it prints "paused" and stops the world for good: with `sync`
// it waits for a goroutine that cannot be preempted (given GODEBUG=asyncpreemptoff=1), and with
// `dump` it writes its heap to a pipe that nobody reads. With `syscall`, every thread is to read an
// empty pipe.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"unsafe"
)

var looping int32

//go:noinline
func loopForever() {
	atomic.StoreInt32(&looping, 1)
	for {
	}
}

func main() {
	fmt.Println("ready")
	fmt.Scanln()
	pipe := make([]int, 2)
	syscall.Pipe(pipe)
	if os.Args[1] == "syscall" {
		fmt.Println("paused")
		syscall.AllThreadsSyscall(syscall.SYS_READ, uintptr(pipe[0]), uintptr(unsafe.Pointer(&looping)), 1)
	}
	if os.Args[1] == "dump" {
		fmt.Println("paused")
		debug.WriteHeapDump(uintptr(pipe[1]))
	}
	go loopForever()
	for atomic.LoadInt32(&looping) == 0 {
	}
	fmt.Println("paused")
	runtime.ReadMemStats(new(runtime.MemStats))
}
