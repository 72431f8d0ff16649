// go_locks account: once stdin has a line, goroutines contend for a mutex, and it prints Go's own
// mutex and block profiles.
// go_locks private: the same, but first it forbids its own user to read its memory.
// go_locks parked: prints the locks on which it has parked goroutines, and waits for stdin to end.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var ledger, stock sync.Mutex

func settle() {
	ledger.Lock()
	defer ledger.Unlock()
	time.Sleep(6 * time.Millisecond)
}

func peek() {
	ledger.Lock()
	for end := time.Now().Add(time.Millisecond); time.Now().Before(end); {
	}
	ledger.Unlock()
}

func account() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	var workers sync.WaitGroup
	for i := 0; i < 6; i++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for round := 0; round < 30; round++ {
				settle()
				time.Sleep(time.Millisecond)
				peek()
				time.Sleep(time.Millisecond)
			}
		}()
	}
	workers.Wait()
	pprof.Lookup("mutex").WriteTo(os.Stdout, 1)
	pprof.Lookup("block").WriteTo(os.Stdout, 1)
}

func park(lock *sync.Mutex, count int) {
	lock.Lock()
	for i := 0; i < count; i++ {
		go lock.Lock()
	}
	fmt.Printf("lock %p %d\n", lock, count)
}

func main() {
	if os.Args[1] == "parked" {
		runtime.GOMAXPROCS(1) // so that the others have parked when this one runs again
		park(&ledger, 3)
		park(&stock, 1)
		time.Sleep(50 * time.Millisecond)
		fmt.Printf("thread %d 0\n", os.Getpid())
	}
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	if os.Args[1] == "private" {
		syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0)
	}
	if os.Args[1] != "parked" {
		account()
	}
}
