// The longest spikes, each with its cause and a bar for its path.
/* global page, ranges, words, emptied, addSwatch, addShowButton, path */
/* exported spikes */
"use strict";

const spikes = (() => {
    const LISTED = 10;

    function drawSpike(parent, spike, index) {
        const block = parent.append("details").attr("class", "spike").property("open", index === 0);
        const summary = block.append("summary");
        addShowButton(summary, spike, `spike.${index + 1}`);
        summary.append("span").text(words.spike(spike));
        summary.append("span").attr("class", "path")
            .style("width", `${100 * ranges.length(spike) / ranges.length(page.now.spikes[0])}%`)
            .selectAll("span").data(spike.steps).enter().append("span")
            .style({"flex-grow": step => step[2], "background": step => `var(--${path.stateOf(step[3])[0]})`});
        path.drawParts(block, spike);
    }

    return {
        any: () => page.now.spikes.length > 0,

        draw() {
            const parent = emptied("#spike-list"), legend = emptied("#spike-states");
            const listed = page.now.spikes.slice(0, LISTED), rest = page.now.spike_count - listed.length;
            listed.forEach((spike, index) => drawSpike(parent, spike, index));
            if (rest > 0)
                parent.append("p").append("a").attr("href", "#at=timeline")
                    .text(`${words.count(rest, "shorter spike")}: see the timeline.`);
            new Map(listed.flatMap(path.coloursOf)).forEach((text, colour) => addSwatch(legend, colour, text));
        },
    };
})();
