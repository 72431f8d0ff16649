// The longest spikes, each with its cause and its path.
/* global page, words, emptied, addTable, addStack, addSwatch, addShowButton */
/* exported spikes */
"use strict";

const spikes = (() => {
    const MOST_PARTS = 6;
    const LEAST_SHARE = 0.01;
    // Each state's colour, and its words.
    const STATES = {
        running: ["working", "running"],
        runnable: ["runqueue", "waiting for a CPU"],
        asleep: ["blocked", "asleep"],
        frozen: ["frozen", "frozen"],
    };
    const stateOf = step => STATES[step.state] || ["unknown", "unknown"];
    const length = range => range.end_ns - range.start_ns;

    // Steps that are alike, added up, greatest first.
    function partsOf(spike) {
        return d3.nest().key(step => JSON.stringify([step.tid, step.state, step.on, step.stack])).entries(spike.path)
            .map(({values}) => ({...values[0], ns: d3.sum(values, length)})).sort((a, b) => b.ns - a.ns);
    }

    function drawParts(parent, spike, parts) {
        const fillState = (cell, part) => {
            const [colour, text] = stateOf(part);
            addSwatch(cell, colour, part.on ? `${text}: ${part.on}` : text);
        };
        addTable(parent, [
            {title: "Time", number: true, text: part => words.duration(part.ns)},
            {title: "Thread", text: part => [part.name, part.tid].join(" ")},
            {title: "Was", fill: fillState},
            {title: "In", wide: true, fill: (cell, part) => addStack(cell, part.stack, 8)},
        ], parts.slice(0, MOST_PARTS).filter((part, index) => !index || part.ns >= LEAST_SHARE * length(spike)));
    }

    function drawSpike(parent, spike, index) {
        const parts = partsOf(spike);
        const block = parent.append("details").attr("class", "spike").property("open", index === 0);
        const summary = block.append("summary");
        addShowButton(summary, {...spike, stack: parts[0].stack, title: "The spike's code"});
        summary.append("strong").text(words.duration(length(spike)));
        summary.append("span").text((spike.requests ? `, ${spike.requests} ` +
            (spike.requests === 1 ? "request" : "requests") : "") + `: ${spike.cause.text}`);
        summary.append("span").attr("class", "path").style("width", `${100 * length(spike) / length(page.now.spikes[0])}%`)
            .selectAll("span").data(spike.path).enter().append("span")
            .style({"flex-grow": step => length(step) / 1e3, "background": step => `var(--${stateOf(step)[0]})`});
        drawParts(block, spike, parts);
    }

    return {
        any: () => Boolean(page.now.spikes && page.now.spikes.length),

        draw() {
            const parent = emptied("#spike-list"), legend = emptied("#spike-states");
            page.now.spikes.forEach((spike, index) => drawSpike(parent, spike, index));
            new Map(d3.merge(page.now.spikes.map(spike => spike.path)).map(stateOf))
                .forEach((text, colour) => addSwatch(legend, colour, text));
        },
    };
})();
