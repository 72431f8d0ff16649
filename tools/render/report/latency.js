// The track of requests' latency over time, in which each spike is a mark at its length.
/* global page, choice, ranges, words, lengthScale, addLengthAxis */
/* exported latency */
"use strict";

const latency = (() => {
    const HEIGHT = 92;
    const MARK = 9;
    const LINES = [["longest", "longest"], ["p99", "99th percentile"], ["p50", "median"]];

    function drawLine(svg, points, key, x, y) {
        const across = x.copy().clamp(true);
        let last = null;
        svg.append("path").attr("class", `level ${key}`).attr("d", points.map(point => {
            const goesOn = last && last[key] !== null && last.end_ns === point.start_ns;
            last = point;
            return point[key] === null ? ""
                : `${goesOn ? "L" : "M"}${across(point.start_ns)},${y(point[key])}H${across(point.end_ns)}`;
        }).join(""));
    }

    function drawSpikes(svg, x, y, view) {
        const across = x.copy().clamp(true), chosen = choice.spike();
        const width = spike => Math.max(MARK, across(spike.end_ns) - across(spike.start_ns));
        const text = spike => `Spike at ${words.instant(spike.start_ns)}, ${words.spike(spike)}`;
        svg.selectAll(".spike-mark").data(page.now.spikes.filter(spike => ranges.touch(spike, view)).reverse())
            .enter().append("rect").attr({
                class: spike => `spike-mark${spike === chosen ? " chosen" : ""}`, role: "button", "aria-label": text,
                x: spike => (across(spike.start_ns) + across(spike.end_ns) - width(spike)) / 2, width,
                y: spike => y(ranges.length(spike)) - MARK / 2, height: MARK, rx: MARK / 2,
            })
            .on("click", spike => page.events.show(spike, `spike.${page.now.spikes.indexOf(spike) + 1}`))
            .on("mouseover", spike => d3.select("#readout").text(text(spike)));
    }

    function describe(range) {
        const point = page.now.latency.find(one => ranges.touch(one, range));
        if (!point)
            return page.now.latency.length ? "no request was answered" : "no request was timed";
        return `${words.count(point.count, "request")} answered in ${words.duration(ranges.length(point))}; ` +
            LINES.map(([key, name]) => `${name} ${words.duration(point[key])}`).reverse().join(", ");
    }

    return {
        tracks() {
            const {latency: points, spikes} = page.now;
            const lengths = [...points.flatMap(point => [point.p50, point.longest]), ...spikes.map(ranges.length)];
            return !lengths.some(Boolean) ? [] : [{
                label: points.length ? "requests" : "spikes",
                height: points.length ? HEIGHT : HEIGHT / 2,
                role: "chart",
                describe,
                decorate(svg, x) {
                    const y = lengthScale(lengths, svg.attr("height")), view = choice.view();
                    addLengthAxis(svg, y);
                    const shown = points.filter(point => ranges.touch(point, view));
                    LINES.forEach(([key]) => drawLine(svg, shown, key, x, y));
                    drawSpikes(svg, x, y, view);
                },
            }];
        },

        colours: () => [
            ...page.now.spikes.length ? [["spike", "spike: click for its path"]] : [],
            ...page.now.latency.length ? LINES : [],
        ],

        notes() {
            const {spikes, spike_count: count} = page.now;
            return count > spikes.length ? [`The longest ${spikes.length} of ${count} spikes are marked.`] : [];
        },
    };
})();
