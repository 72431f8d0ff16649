// A small HTTP server on loopback: node node_server.js PORT
"use strict";

function answer(request, response) {
    response.end(JSON.stringify({path: request.url, state: "done"}));
}

require("http").createServer(answer).listen(Number(process.argv[2]), "127.0.0.1");
