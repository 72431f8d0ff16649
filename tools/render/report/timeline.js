// The frame around the tracks: the axis, the filters, the selection, and the keys.
/* global page, address, choice, ranges, words, emptied, addSwatch, widthOf, rows, tracks, latency, pauses, path */
/* exported timeline */
"use strict";

const timeline = (() => {
    const LEAST_DRAG = 4;
    const MARGIN = 28; // for the scroll bar, and the last tick's label
    let x, left, revealed;

    function move(shift, scale, how) {
        const view = choice.view(), selection = choice.selection();
        const middle_ns = scale < 1 && selection && ranges.touch(selection, view) ? ranges.middle(selection)
            : ranges.middle(view) + shift * ranges.length(view);
        address.go({at: "timeline", view: choice.fitted(middle_ns, ranges.length(view) * scale)}, how);
    }

    // From the chosen spike, or else from where the view begins or ends.
    function stepToSpike(direction) {
        const {start_ns, end_ns} = choice.view(), now = choice.spike();
        const inOrder = [...page.now.spikes].sort((a, b) => direction * (a.start_ns - b.start_ns));
        const next = now ? inOrder[inOrder.indexOf(now) + 1]
            : inOrder.find(spike => direction > 0 ? spike.start_ns >= start_ns : spike.start_ns < end_ns);
        if (next)
            page.events.show(next, `spike.${page.now.spikes.indexOf(next) + 1}`);
    }

    function stepToThread(direction, how) {
        const threads = choice.threads(), next = threads[threads.indexOf(choice.thread()) + direction];
        if (next || direction < 0)
            address.go({at: "timeline", thread: next && next.id, call: null}, how);
    }

    const KEYS = {
        "+": how => move(0, 0.5, how),
        "=": how => move(0, 0.5, how),
        "-": how => move(0, 2, how),
        "ArrowLeft": how => move(-0.25, 1, how),
        "ArrowRight": how => move(0.25, 1, how),
        "ArrowUp": how => stepToThread(-1, how),
        "ArrowDown": how => stepToThread(1, how),
        "p": () => stepToSpike(-1),
        "n": () => stepToSpike(1),
        "Escape": () => address.go({select: null, about: null, thread: null, call: null}),
        "0": () => address.go({at: "timeline", view: null, select: null, about: null, call: null}),
    };

    // Ticks fall on round times of day, or on round offsets if the recording has no wall time.
    function drawAxis(view, width) {
        const {view: {clock}, recording} = page.now;
        const zero_ns = recording.origin_ns - (clock ? clock.since_midnight_ns : 0);
        const since = d3.scale.linear().domain(x.domain().map(ns => ns - zero_ns)).range(x.range());
        const count = Math.max(2, width / (clock && clock.dated ? 300 : 140));
        const ticks = !clock || ranges.length(view) < count * 1e9 ? since.ticks(count)
            : d3.time.scale.utc().domain(since.domain().map(ns => ns / 1e6)).ticks(count).map(date => date * 1e6);
        const apart = ticks.length > 1 ? ticks[1] - ticks[0] : ranges.length(view);
        emptied("#axis").append("g").attr({class: "axis", transform: `translate(${left},20)`}).call(
            d3.svg.axis().scale(since).orient("top").tickValues(ticks).tickSize(4, 0)
                .tickFormat(ns => words.time(zero_ns + ns, apart)));
        emptied("#grid").selectAll("div").data(ticks).enter().append("div")
            .style("left", ns => `${left + since(ns)}px`);
    }

    function outline(range) {
        const [from, to] = range ? [range.start_ns, range.end_ns].map(x.copy().clamp(true)) : [0, 0];
        d3.select("#selected").property("hidden", !range || !ranges.touch(range, choice.view()))
            .style({left: `${left + from}px`, width: `${Math.max(1, to - from)}px`});
    }

    function drawNotes(view) {
        const legend = emptied("#kinds");
        new Map([latency, path, pauses, tracks].flatMap(part => part.colours()))
            .forEach((meaning, name) => addSwatch(legend, name, meaning));
        d3.select("#track-notes").text([latency, path, pauses, tracks].flatMap(part => part.notes(view)).join(" "));
    }

    const acrossOf = event => event.clientX - d3.select("#rows").node().getBoundingClientRect().left - left;

    // A drag selects a range, and a click chooses the row's thread.
    function beginDrag(down) {
        const from = acrossOf(down), track = rows.trackOf(down.target);
        if (down.button !== 0 || from < 0 || from > x.range()[1] || down.target.closest(".spike-mark"))
            return;
        const rangeTo = event => {
            const [start_ns, end_ns] = [from, acrossOf(event)].sort(d3.ascending).map(x.copy().clamp(true).invert);
            return Math.abs(acrossOf(event) - from) < LEAST_DRAG ? null : {start_ns, end_ns};
        };
        d3.select(window).on("mousemove.drag", () => outline(rangeTo(d3.event))).on("mouseup.drag", () => {
            d3.select(window).on(".drag", null);
            const range = rangeTo(d3.event);
            if (range)
                address.go({
                    at: "timeline", select: range, call: null, about: choice.spike() && address.get("about"),
                    view: choice.fitted(ranges.middle(range), 1.2 * ranges.length(range)),
                });
            else if (track && track.thread)
                rows.choose(track);
            else
                outline(choice.selection());
        });
    }

    function read(event) {
        const track = rows.trackOf(event.target), across = acrossOf(event);
        const near = {start_ns: x.invert(across - 1), end_ns: x.invert(across + 1)};
        if (track && track.describe && across >= 0 && !event.target.closest(".spike-mark"))
            d3.select("#readout").text(
                `${track.label} at ${words.instant(near.start_ns, ranges.length(near))}: ${track.describe(near)}`);
    }

    // Scrolls to what has just been asked for, and else leaves the rows where the reader put them.
    function reveal() {
        const [about, thread, ...filters] = ["about", "thread", "find", "pid"].map(address.get);
        const asked = {about, thread, filters: filters.join("\n")};
        if (about !== revealed.about && choice.spike())
            rows.reveal(track => track.ofPath);
        else if (thread !== revealed.thread && choice.thread())
            rows.reveal(track => track.thread === choice.thread().id && !track.ofPath);
        else if (asked.filters !== revealed.filters && filters.some(Boolean))
            rows.reveal(track => track.thread && !track.ofPath);
        else if (about !== revealed.about)
            rows.reveal(() => true);
        revealed = asked;
    }

    d3.selectAll("#timeline [data-key]").on("click", () => KEYS[d3.event.target.dataset.key]());
    d3.select("#tracks").on("keydown", () => {
        const {ctrlKey, metaKey, altKey, key, repeat} = d3.event;
        if (ctrlKey || metaKey || altKey || !Object.keys(KEYS).includes(key))
            return;
        d3.event.preventDefault();
        KEYS[key](repeat ? "stream" : "step");
    }).on("mousedown", () => beginDrag(d3.event)).on("mousemove", () => read(d3.event));
    d3.select("#process").on("change", () =>
        address.go({at: "timeline", pid: d3.event.target.value, thread: null, call: null}));
    d3.select("#find").on("input", () => address.go({at: "timeline", find: d3.event.target.value, thread: null,
        call: null}, address.get("find") ? "amend" : "step"));

    return {
        draw() {
            const {threads} = page.now.timeline;
            const names = new Map(threads.map(({pid, process}) => [pid, [process, pid].join(" ")]));
            emptied("#process").property("hidden", names.size < 2).selectAll("option")
                .data([["", `All ${names.size} processes`], ...names]).enter().append("option")
                .attr("value", ([pid]) => pid).text(([, name]) => name);
            d3.selectAll("#find, #thread-hint").property("hidden", threads.length < 2);
            d3.selectAll("[data-key=n], [data-key=p]").property("hidden", page.now.spikes.length === 0);
            revealed = {};
        },

        update() {
            const view = choice.view(), range = choice.selection() || view, width = widthOf(d3.select("#tracks"));
            left = Math.min(190, Math.round(width / 3));
            x = d3.scale.linear().domain([view.start_ns, view.end_ns]).range([0, width - left - MARGIN]);
            d3.select("#process").property("value", choice.pid() || "");
            d3.select("#find").property("value", address.get("find") || "");
            drawAxis(view, x.range()[1]);
            rows.draw([latency, path, pauses, tracks].flatMap(part => part.tracks()), x, left);
            outline(choice.selection());
            drawNotes(view);
            reveal();
            const [from, to] = [range.start_ns, range.end_ns].map(ns => words.instant(ns, ranges.length(range) / 10));
            d3.select("#selection").text(`Selected: ${from} to ${to} (${words.duration(ranges.length(range))})`);
            const chosen = rows.chosen();
            d3.select("#readout").text(chosen ? `${chosen.label} in this range: ${chosen.describe(range)}` : "");
        },
    };
})();
