// The longest spikes, each with its cause and its path.
/* global page, words, emptied, addTable, addSwatch, addShowButton */
/* exported spikes */
"use strict";

const spikes = (() => {
    // Each state's colour, and its words.
    const STATES = {
        running: ["working", "running"],
        runnable: ["runqueue", "waiting for a CPU"],
        asleep: ["blocked", "asleep"],
        frozen: ["frozen", "frozen"],
    };
    const stateOf = state => STATES[state] || ["unknown", "unknown"];
    const length = range => range.end_ns - range.start_ns;

    function drawParts(parent, parts) {
        const fillState = (cell, part) => {
            const [colour, text] = stateOf(part.state);
            addSwatch(cell, colour, part.on ? `${text}: ${part.on}` : text);
        };
        addTable(parent, [
            {title: "Time", number: true, text: part => words.duration(part.ns)},
            {title: "Thread", text: part => [part.name, part.tid].join(" ")},
            {title: "Was", fill: fillState},
            {title: "In", wide: true, fill: (cell, part) => cell.append("code").text(part.where)},
        ], parts);
    }

    function drawSpike(parent, spike, index) {
        const block = parent.append("details").attr("class", "spike").property("open", index === 0);
        const summary = block.append("summary");
        addShowButton(summary, {...spike, stack: spike.parts[0].stack, title: "The spike's code"});
        summary.append("strong").text(words.duration(length(spike)));
        summary.append("span").text((spike.requests ? `, ${spike.requests} ` +
            (spike.requests === 1 ? "request" : "requests") : "") + `: ${spike.cause.text}`);
        summary.append("span").attr("class", "path")
            .style("width", `${100 * length(spike) / length(page.now.spikes[0])}%`)
            .selectAll("span").data(spike.bar).enter().append("span")
            .style({"flex-grow": ([, share]) => share, "background": ([state]) => `var(--${stateOf(state)[0]})`});
        drawParts(block, spike.parts);
    }

    return {
        any: () => page.now.spikes.length > 0,

        draw() {
            const parent = emptied("#spike-list"), legend = emptied("#spike-states");
            page.now.spikes.forEach((spike, index) => drawSpike(parent, spike, index));
            new Map(d3.merge(page.now.spikes.map(spike => spike.bar)).map(([state]) => stateOf(state)))
                .forEach((text, colour) => addSwatch(legend, colour, text));
        },
    };
})();
