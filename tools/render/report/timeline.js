// The frame around the tracks: the axis, the selection, zooming, and the keys.
/* global page, words, emptied, addSvg, widthOf, addSwatch, tracks */
/* exported timeline */
"use strict";

const timeline = (() => {
    const AXIS_HEIGHT = 22;
    const GAP = 3;
    const SHORTEST_VIEW_NS = 1000;
    const LABEL_CHARACTERS = 22;
    let rows, view, selection;

    const length = range => range.end_ns - range.start_ns;

    // Slides a range, and shortens it if it must, to lie inside the recording.
    function fitted(middle_ns, length_ns) {
        const whole = page.now.timeline;
        const size = Math.min(Math.max(length_ns, SHORTEST_VIEW_NS), length(whole));
        const start_ns = Math.max(whole.start_ns, Math.min(middle_ns - size / 2, whole.end_ns - size));
        return {start_ns, end_ns: start_ns + size};
    }

    function select(range, context) {
        view = fitted(range.start_ns + length(range) / 2, length(range) * context);
        selection = context === 1 ? view : range;
        paint();
        page.events.range(selection);
    }

    function press(key) {
        const moves = {
            "+": [0, 0.5], "=": [0, 0.5], "-": [0, 2], "0": [0, Infinity],
            "ArrowLeft": [-0.25, 1], "ArrowRight": [0.25, 1],
        };
        if (!(key in moves))
            return false;
        const [shift, scale] = moves[key];
        select(fitted(view.start_ns + length(view) * (0.5 + shift), length(view) * scale), 1);
        return true;
    }

    function drawLabels(svg, left) {
        const most = Math.min(LABEL_CHARACTERS, Math.floor(left / 7.5));
        for (const row of rows) {
            const letters = [...row.label];
            const text = letters.length <= most ? row.label
                : [...letters.slice(0, most - 9), "…", ...letters.slice(-8)].join("");
            const addLine = dy => svg.append("text")
                .attr({x: left - 8, y: row.top + row.height / 2, dy, "text-anchor": "end"});
            addLine(row.note ? -2 : 4).text(text).append("title").text(row.label);
            if (row.note)
                addLine(10).attr("class", "note").text(row.note);
        }
    }

    // Ticks fall on round times of day, or on round offsets if the recording has no wall time.
    function drawAxis(svg, x, height) {
        const {view: {clock}, recording} = page.now;
        const zero_ns = recording.origin_ns - (clock ? clock.since_midnight_ns : 0);
        const since = d3.scale.linear().domain(x.domain().map(ns => ns - zero_ns)).range(x.range());
        const count = Math.max(2, (x.range()[1] - x.range()[0]) / (clock && clock.dated ? 300 : 140));
        const ticks = !clock || length(view) < count * 1e9 ? since.ticks(count)
            : d3.time.scale.utc().domain(since.domain().map(ns => ns / 1e6)).ticks(count).map(date => date * 1e6);
        const apart = ticks.length > 1 ? ticks[1] - ticks[0] : length(view);
        svg.append("g").attr({class: "axis over", transform: `translate(0,${AXIS_HEIGHT - 4})`}).call(
            d3.svg.axis().scale(since).orient("top").tickValues(ticks).tickSize(AXIS_HEIGHT - 4 - height, 0)
                .tickFormat(ns => words.time(zero_ns + ns, apart)));
    }

    function listen(svg, x, height) {
        const brush = d3.svg.brush().x(x).on("brushend", () => {
            const [start_ns, end_ns] = brush.extent();
            if (x(end_ns) - x(start_ns) > 3)
                select({start_ns, end_ns}, 1.2);
        });
        svg.append("g").attr("class", "brush").call(brush)
            .selectAll("rect").attr({y: AXIS_HEIGHT, height: height - AXIS_HEIGHT});
        svg.on("mousemove", () => {
            const [across, down] = d3.mouse(svg.node());
            const row = rows.find(one => down >= one.top && down < one.top + one.height + GAP);
            const near = {start_ns: x.invert(across - 1), end_ns: x.invert(across + 1)};
            d3.select("#track-readout").text(!row || across < x.range()[0] ? ""
                : `${row.label} at ${words.instant(near.start_ns, length(near))}: ${row.describe(near)}`);
        });
    }

    function paint() {
        const parent = emptied("#tracks");
        const width = widthOf(parent), left = Math.min(170, Math.round(width / 3)), right = width - 24;
        let height = AXIS_HEIGHT;
        for (const row of rows) {
            row.top = height;
            height += row.height + GAP;
        }
        const x = d3.scale.linear().domain([view.start_ns, view.end_ns]).range([left, right]);
        const ratio = Math.ceil(window.devicePixelRatio);
        const context = parent.append("canvas").attr({width: width * ratio, height: height * ratio})
            .node().getContext("2d");
        context.scale(ratio, ratio);
        context.rect(left, 0, right - left, height);
        context.clip();
        for (const row of rows)
            row.paint(context, x, row.top);

        const svg = addSvg(parent, width, height);
        drawLabels(svg, left);
        drawAxis(svg, x, height);
        if (selection !== view)
            svg.append("rect").attr({
                class: "selected", x: x(selection.start_ns), y: AXIS_HEIGHT - 2, height: height - AXIS_HEIGHT + 1,
                width: Math.max(1, x(selection.end_ns) - x(selection.start_ns)),
            });
        listen(svg, x, height);
        const apart = length(selection) / 10;
        d3.select("#selection").text(`Selected: ${words.instant(selection.start_ns, apart)} to ` +
            `${words.instant(selection.end_ns, apart)} (${words.duration(length(selection))})`);
    }

    function drawNotes(data) {
        const legend = emptied("#kinds");
        tracks.colours().forEach(([name, meaning]) => addSwatch(legend, name, meaning));
        const hidden = data.thread_count - data.threads.length;
        const mixed = data.threads.some(thread => thread.pieces.some(piece => piece.length > 4));
        d3.select("#track-notes").text([
            data.threads.length ? "Where a thread's row is blank, nothing is known." : "",
            mixed ? "Changes too quick to draw are stacked by their shares; a report made with --from and --to " +
                "has more detail." : "",
            hidden > 0 ? `Threads left out, which stalled and ran less: ${hidden}.` : "",
        ].join(" "));
    }

    d3.selectAll("#timeline [data-key]").on("click", () => press(d3.event.target.dataset.key));
    d3.select("#tracks").on("keydown", () => {
        const {ctrlKey, metaKey, altKey, key} = d3.event;
        if (!ctrlKey && !metaKey && !altKey && press(key))
            d3.event.preventDefault();
    });
    page.events.on("show.timeline", place => {
        select(place, 3);
        d3.select("#tracks").node().focus({preventScroll: true});
        d3.select("#timeline").node().scrollIntoView();
    });

    return {
        any: () => page.now.timeline !== null,

        draw() {
            rows = tracks.all();
            drawNotes(page.now.timeline);
            select(page.now.timeline, 1);
        },

        resize: paint,
    };
})();
