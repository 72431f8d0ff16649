// Usage: node_names.js shapes|turnover MILLISECONDS
// shapes keeps functions of several kinds hot. turnover, under --expose-gc, runs one new function
// after another and has the code of each collected, and prints when each ran.
'use strict';
let sink = 0;

function declared(n) {
    for (let i = 0; i < n; i++) sink = (sink * 31 + i) | 0;
}

class Shape {
    größe(n) {
        for (let i = 0; i < n; i++) sink = (sink * 33 + i) | 0;
    }
}

function 閉包(n) {
    let a = 1, b = 2;
    const sum = () => a + b;
    for (let i = 0; i < n; i++) { a = (a * 35 + i) | 0; b ^= a; }
    sink = sum();
}

const table = {};
table.inferred = function (n) {
    for (let i = 0; i < n; i++) sink = (sink * 37 + i) | 0;
};

const shapes = [declared, new Shape().größe, 閉包, table.inferred,
    n => { for (let i = 0; i < n; i++) sink = (sink * 39 + i) | 0; },
    n => { for (let i = 0; i < n; i++) sink = (sink * 41 + i) | 0; }];

function runFor(milliseconds, functions) {
    for (const end = Date.now() + milliseconds; Date.now() < end;)
        for (const each of functions) each(100000);
}

const milliseconds = Number(process.argv[3]);
if (process.argv[2] === 'shapes')
    runFor(milliseconds, shapes);
for (let turn = 0; process.argv[2] === 'turnover' && turn < 8; turn++) {
    const start = process.hrtime.bigint();
    runFor(milliseconds / 8, [new Function(`return function turn${turn}(n) {
        let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }`)()]);
    console.log(`{"name": "turn${turn}", "start_ns": ${start}, "end_ns": ${process.hrtime.bigint()}}`);
    for (let i = 0; i < 8; i++) global.gc();
}
