// A small HTTP server on loopback: go_server PORT
// /stock takes a mutex, which /restock and /recount hold for 200 ms, and /book for 3. /price reads
// under an RWMutex, /reprice writes, and /export?PORT reads until that peer answers. /enqueue hands
// work to idle consumers.
package main

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

var (
	stock  sync.Mutex
	prices sync.RWMutex
	jobs   = make(chan *sync.WaitGroup)
)

func work(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
	}
}

func restock() {
	stock.Lock()
	defer stock.Unlock()
	time.Sleep(200 * time.Millisecond)
}

func recount() {
	stock.Lock()
	work(200 * time.Millisecond)
	stock.Unlock()
}

func book(length time.Duration) {
	stock.Lock()
	defer stock.Unlock()
	work(length)
}

func exportPrices(port string) {
	prices.RLock()
	defer prices.RUnlock()
	peer, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		log.Fatal(err)
	}
	peer.Write([]byte("?"))
	peer.Read(make([]byte, 1))
	peer.Close()
}

func consume() {
	for job := range jobs {
		job.Done()
	}
}

func answer(writer http.ResponseWriter, request *http.Request) {
	switch request.URL.Path {
	case "/stock":
		stock.Lock()
		defer stock.Unlock()
	case "/restock":
		restock()
	case "/recount":
		recount()
	case "/book":
		book(3 * time.Millisecond)
	case "/price":
		prices.RLock()
		defer prices.RUnlock()
	case "/reprice":
		prices.Lock()
		defer prices.Unlock()
	case "/export":
		exportPrices(request.URL.RawQuery)
	case "/enqueue":
		var job sync.WaitGroup
		job.Add(1)
		book(0)
		jobs <- &job
		job.Wait()
	}
	body, err := json.Marshal(map[string]string{"path": request.URL.Path, "state": "done"})
	if err != nil {
		log.Fatal(err)
	}
	writer.Write(body)
}

func main() {
	var consumers sync.WaitGroup
	for i := 0; i < 8; i++ {
		consumers.Add(1)
		go consume()
		go consumers.Wait()
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(answer)))
}
