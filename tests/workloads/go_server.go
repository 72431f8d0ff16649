// A small HTTP server on loopback: go_server PORT
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

func answer(writer http.ResponseWriter, request *http.Request) {
	body, err := json.Marshal(map[string]string{"path": request.URL.Path, "state": "done"})
	if err != nil {
		log.Fatal(err)
	}
	writer.Write(body)
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(answer)))
}
