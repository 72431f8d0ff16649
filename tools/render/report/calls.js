// The tree of calls for one graph, range and choice of threads. A node is {call, name, ns, depth,
// parent, children}.
/* global page, choice */
/* exported calls */
"use strict";

const calls = (() => {
    // Pauses belong to processes, so a thread stands for its process there.
    function chosenSeries(graph) {
        const one = choice.thread(), pid = choice.pid();
        if (!one && !choice.words().length)
            return graph.series.filter(series => pid === null || series.pid === pid);
        const threads = one ? [one] : choice.threads();
        const ids = new Set(threads.map(thread => thread.id)), pids = new Set(threads.map(thread => thread.pid));
        return graph.series.filter(series => graph.name === "pauses" ? pids.has(series.pid) : ids.has(series.thread));
    }

    // Adds each mark's time in the range to its call, and returns how many had any.
    function addMarks(marks, {start_ns, end_ns}, total) {
        let count = 0;
        for (let i = 0; i < marks.length && marks[i] < end_ns; i += 4) {
            const at = marks[i], length = marks[i + 1];
            const share = length ? (Math.min(at + length, end_ns) - Math.max(at, start_ns)) / length : at >= start_ns;
            if (share > 0) {
                total[marks[i + 2]] += share * marks[i + 3];
                count++;
            }
        }
        return count;
    }

    return {
        // {root, nodes by call, mark count, whether it is an estimate}. `range` is null for all time.
        grow(graph, range, series = chosenSeries(graph)) {
            const {parents, symbols, names, focus} = page.now.flames;
            const total = new Float64Array(parents.length);
            const count = d3.sum(series,
                ({marks}) => addMarks(marks, range || {start_ns: -Infinity, end_ns: Infinity}, total));
            for (let call = parents.length - 1; call > 0; call--)
                total[parents[call]] += total[call];
            const nodes = [{call: 0, name: "all", ns: total[0], depth: 0, children: []}];
            for (let call = 1; call < parents.length; call++)
                if (total[call] > 0) {
                    const parent = nodes[parents[call]];
                    const name = names[symbols[call]];
                    nodes[call] = {call, name, ns: total[call], depth: parent.depth + 1, parent, children: []};
                    parent.children.push(nodes[call]);
                }
            const inFocus = range && focus.some(span => span.start_ns <= range.start_ns && range.end_ns <= span.end_ns);
            return {root: nodes[0], nodes, count, estimated: !inFocus && series.some(one => one.thinned)};
        },

        // The nodes along a stack, as far as the tree has it.
        follow(root, stack) {
            const path = [];
            for (let i = stack.length - 1, node = root; i >= 0; i--) {
                node = node.children.find(child => child.name === stack[i]);
                if (!node)
                    break;
                path.push(node);
            }
            return path;
        },

        // Marks each node: `found` if its name has the text, and `holds` if it or a callee is found.
        // Returns the outermost of those found, greatest first, whose times add up to the whole match.
        search({nodes}, text) {
            const sought = text.toLowerCase(), outermost = [];
            nodes.forEach(node => {
                node.holds = node.found = sought !== "" && node.call > 0 && node.name.toLowerCase().includes(sought);
                node.under = node.call > 0 && (node.parent.found || node.parent.under);
                if (node.found && !node.under)
                    outermost.push(node);
                for (let up = node.found && node.parent; up && !up.holds; up = up.parent)
                    up.holds = true;
            });
            return outermost.sort((a, b) => b.ns - a.ns);
        },
    };
})();
