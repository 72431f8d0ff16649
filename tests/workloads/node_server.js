// A small HTTP server on loopback: node node_server.js PORT
// /export waits for a child, and /login computes. Both keep the loop from all other work.
"use strict";

function exportOrders() {
    require("child_process").execSync("sleep 0.2");
}

function checkPassword() {
    require("crypto").pbkdf2Sync("password", "salt", 100000, 64, "sha512");
}

function answer(request, response) {
    if (request.url === "/export")
        exportOrders();
    if (request.url === "/login")
        checkPassword();
    response.end(JSON.stringify({path: request.url, state: "done"}));
}

require("http").createServer(answer).listen(Number(process.argv[2]), "127.0.0.1");
