// As go_mmu_old.go, for the traces of current Go.
package main

import (
	"fmt"
	"internal/trace"
	"io"
	"os"
	"time"
)

func main() {
	file, _ := os.Open(os.Args[1])
	reader, err := trace.NewReader(file)
	var events []trace.Event
	for err == nil {
		var event trace.Event
		if event, err = reader.ReadEvent(); err == nil {
			events = append(events, event)
		}
	}
	if err != io.EOF {
		panic(err)
	}
	flags := trace.UtilSTW
	if os.Args[2] == "all" {
		flags |= trace.UtilAssist | trace.UtilBackground
	}
	curve := trace.NewMMUCurve(trace.MutatorUtilizationV2(events, flags))
	for _, text := range os.Args[3:] {
		window, _ := time.ParseDuration(text + "ms")
		fmt.Println(curve.MMU(window))
	}
}
