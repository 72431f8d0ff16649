// Usage: node_collect.js main|worker MILLISECONDS [wait]
// Allocates beside live data, on the main thread or in a worker while the main thread rests. With
// `wait` it prints "ready" and waits for a line, both before and after. It exits with status 7.
'use strict';
const fs = require('fs');

function churnObjects(milliseconds) {
    const live = new Array(200000);
    const end = Date.now() + milliseconds;
    for (let i = 0; i < 400000 || i % 1000 || Date.now() < end; i++)
        live[i % live.length] = {index: i, words: [i, i + 1, i + 2]};
}

function pauseForTest() {
    if (process.argv[4]) {
        fs.writeSync(1, 'ready\n');
        fs.readSync(0, Buffer.alloc(1));
    }
}

function finish() {
    pauseForTest();
    fs.writeSync(1, 'done\n');
    process.exit(7);
}

pauseForTest();
if (process.argv[2] === 'worker') {
    const {Worker} = require('worker_threads');
    new Worker(`(${churnObjects})(${process.argv[3]})`, {eval: true}).on('exit', finish);
} else {
    churnObjects(Number(process.argv[3]));
    finish();
}
