// A small HTTP server on loopback: go_server PORT
// /stock takes a mutex, which /restock holds for 200 ms.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

var stock sync.Mutex

func restock() {
	stock.Lock()
	defer stock.Unlock()
	time.Sleep(200 * time.Millisecond)
}

func answer(writer http.ResponseWriter, request *http.Request) {
	switch request.URL.Path {
	case "/stock":
		stock.Lock()
		defer stock.Unlock()
	case "/restock":
		restock()
	}
	body, err := json.Marshal(map[string]string{"path": request.URL.Path, "state": "done"})
	if err != nil {
		log.Fatal(err)
	}
	writer.Write(body)
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(answer)))
}
