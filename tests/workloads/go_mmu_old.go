// Usage: go_mmu TRACE_FILE stw|all WINDOW_MS...
// Prints Go's own MMU of a trace of Go 1.19. An overlay puts this under GOROOT, where it may import
// internal/trace.
package main

import (
	"fmt"
	"internal/trace"
	"os"
	"time"
)

func main() {
	file, _ := os.Open(os.Args[1])
	parsed, err := trace.Parse(file, "")
	if err != nil {
		panic(err)
	}
	flags := trace.UtilSTW
	if os.Args[2] == "all" {
		flags |= trace.UtilAssist | trace.UtilBackground
	}
	curve := trace.NewMMUCurve(trace.MutatorUtilization(parsed.Events, flags))
	for _, text := range os.Args[3:] {
		window, _ := time.ParseDuration(text + "ms")
		fmt.Println(curve.MMU(window))
	}
}
