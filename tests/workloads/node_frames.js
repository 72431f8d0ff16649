// Prints its own stack and "ready", and then sleeps in that place until stdin ends.
"use strict";
const fs = require("fs");

function rest() {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, calls) => calls.filter(call => call.getFileName()).map(
        call => [call.getFileName(), call.getEnclosingLineNumber()]);
    fs.writeSync(1, `${JSON.stringify(new Error().stack)}\nthread ${process.pid} 0\nready\n`);
    while (fs.readSync(0, Buffer.alloc(1)));
}

function descend(depth, last) {
    return depth ? descend(depth - 1, last) + 1 : last();
}

function* prices() {
    yield descend(2, rest);
}

class Cart {
    constructor() {
        [1].forEach(() => prices().next());
    }
}

for (let i = 0; i < 30; i++) // enough for the baseline compiler, and too little for the others
    descend(2, Number);
setImmediate(() => new Cart());
