// The MMU curves, as a chart and a table, and the worst windows of the size that is chosen.
/* global page, address, words, emptied, addButton, addChoices, addTable, addSwatch, addShowButton,
   addSvg, addAxes, widthOf, pauses */
/* exported curves */
"use strict";

const curves = (() => {
    const HEIGHT = 300;
    const LEAST_PART = 0.02; // of a window's greatest loss, for another to be listed beside it
    const NAMES = ["stw", "runtime", "effective", "worst-thread", "main-thread", "service"];
    const DASHES = ["none", "9 4", "2 3", "9 3 2 3", "5 5", "14 3", "2 7"];
    const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "cross"];
    const MEANINGS = {
        "stw": "counts pauses of the whole program",
        "runtime": "counts pauses and the collector's other work",
        "effective": "counts all that kept threads from running, locks and lack of CPU included",
        "worst-thread": "counts what the collector took from the thread that it hit hardest",
        "main-thread": "counts what the collector took from the main thread",
        "service": "counts the spikes, in which the service kept work waiting",
    };
    let mark = () => {};

    const curvesOf = recording => (recording.mmu ? recording.mmu.curves : [])
        .filter(curve => curve.points.length && !curve.repeats);
    const pointAt = (curve, window_ns) => curve.points.find(point => point.window_ns === window_ns);

    // A curve always has the same dashes. Colour and symbol tell the recordings apart, or the
    // curves if there is one recording.
    function pens() {
        const several = page.all.length > 1;
        return d3.merge(page.all.map((recording, index) => curvesOf(recording).map(curve => {
            const own = NAMES.includes(curve.name) ? NAMES.indexOf(curve.name) : NAMES.length;
            const number = several ? index : own;
            return {
                curve,
                label: `${several ? recording.label + ": " : ""}${curve.name} (${curve.evidence})`,
                colour: `var(--line-${number % 6})`,
                dashes: DASHES[own],
                symbol: d3.svg.symbol().type(SYMBOLS[number % SYMBOLS.length]).size(30)(),
            };
        })));
    }

    function stroke(parent, pen, points) {
        const group = parent.append("g").style("color", pen.colour);
        group.append("path").attr({class: "line", d: d3.svg.line()(points), "stroke-dasharray": pen.dashes});
        return group;
    }

    function addSymbol(group, pen, point) {
        group.append("path").attr({class: "symbol", d: pen.symbol, transform: `translate(${point})`});
    }

    function drawChart(parent, windows) {
        const width = widthOf(parent);
        const lines = pens();
        const [least, most] = d3.extent(d3.merge(lines.map(pen => pen.curve.points)), p => p.window_ns);
        const x = d3.scale.log().domain([Math.min(least, most / 10), most]);
        const y = d3.scale.linear();
        const svg = addSvg(parent, width, HEIGHT)
            .attr({class: "pointer", role: "img", "aria-label": "MMU curves; the table has their figures"});
        const roomy = width / Math.log10(most / x.domain()[0]) > 240;
        const ticks = x.ticks().filter(tick => (roomy ? /^[125]0*$/ : /^10*$/).test(String(Math.round(tick))));
        addAxes(svg, "Window size", d3.svg.axis().scale(x).tickValues(ticks).tickFormat(words.window),
            d3.svg.axis().scale(y).ticks(5).tickFormat(words.percent));
        const band = svg.append("rect").attr({class: "band", y: y(1), height: y(0) - y(1), width: 0});
        mark = window_ns => band.attr({x: x(window_ns) - 7, width: 14});

        const legend = parent.append("div").attr("class", "legend");
        for (const pen of lines) {
            const points = pen.curve.points.map(point => [x(point.window_ns), y(point.mmu)]);
            const group = stroke(svg, pen, points);
            points.forEach(point => addSymbol(group, pen, point));
            const entry = legend.append("span").attr("class", "entry");
            addSymbol(stroke(addSvg(entry, 40, 12), pen, [[0, 6], [40, 6]]), pen, [20, 6]);
            entry.append("span").text(pen.label);
        }
        svg.on("click", () => {
            const distance = window_ns => Math.abs(x(window_ns) - d3.mouse(svg.node())[0]);
            choose(windows.reduce((a, b) => distance(b) < distance(a) ? b : a));
        });
    }

    function drawTable(parent, windows) {
        const size = {
            title: "Window",
            number: true,
            fill: (cell, window_ns) => addButton(cell, words.window(window_ns), () => choose(window_ns))
                .attr("class", "link").datum(window_ns),
        };
        const columns = page.all.flatMap(recording => curvesOf(recording).map(curve => ({
            title: page.all.length > 1 ? `${curve.name}\n${recording.label}` : curve.name,
            order: NAMES.indexOf(curve.name),
            number: true,
            text: window_ns => pointAt(curve, window_ns) ? words.percent(pointAt(curve, window_ns).mmu) : "–",
        })));
        addTable(parent, [size, ...columns.sort((a, b) => a.order - b.order)], windows).attr("class", "tight");
    }

    function drawWorst(parent, curve, window_ns) {
        const point = pointAt(curve, window_ns);
        const windows = (point.worst || []).filter(worst => worst.utilization < 1);
        parent.text("").append("p").attr("class", "faint").text(
            `The ${curve.name} curve ${MEANINGS[curve.name] || "counts the chosen kinds of time"}. ` +
            (windows.length ? `99% of these windows had at least ${words.percent(point.p99)}.`
                : "No window lost any time."));
        if (!windows.length)
            return;
        const notable = parts => parts.filter(part => part.ns >= LEAST_PART * d3.max(parts, other => other.ns));
        const fillKinds = (cell, worst) => notable(worst.kinds).forEach(
            part => addSwatch(cell.append("div"), part.kind, `${words.duration(part.ns)} ${page.kinds[part.kind]}`));
        // A log has no stacks, but it gives its pauses' causes.
        const takers = worst => worst.symbols.flatMap(part => {
            const causes = part.symbol === "[unattributed]" && part.kind === "stw" && !page.now.flames
                ? pauses.causesIn(worst) : [];
            return causes.length ? causes.map(total => ({...part, symbol: total.cause, ns: total.total_ns})) : [part];
        });
        const fillSymbols = (cell, worst) => notable(takers(worst)).slice(0, 4).forEach(part => {
            const line = cell.append("div");
            line.append("code").text(part.symbol);
            line.append("span").attr("class", "faint").text(` ${words.duration(part.ns)}, ${part.kind}`);
        });
        const place = worst => ({kind: worst.kinds.length ? worst.kinds[0].kind : null, ...worst});
        addTable(parent, [
            {title: "At", number: true, fill: (cell, worst) => addShowButton(cell, place(worst))},
            {title: "Left to the program", number: true, text: worst => words.percent(worst.utilization)},
            {title: "Lost to", fill: fillKinds},
            {title: "In", wide: true, fill: fillSymbols},
        ], windows);
    }

    function choose(window_ns) {
        address.go({at: "utilization", window: window_ns, curve: null});
        d3.select("#worst").node().focus();
    }

    function drawChosen(window_ns) {
        mark(window_ns);
        d3.selectAll("#curve-table button").attr("aria-pressed", size => String(size === window_ns));
        const having = curvesOf(page.now).filter(curve => pointAt(curve, window_ns));
        const chosen = having.find(curve => curve.name === address.get("curve")) ||
            having.reduce((a, b) => pointAt(b, window_ns).mmu < pointAt(a, window_ns).mmu ? b : a);
        const parent = emptied("#worst");
        parent.append("h3").text(`The worst windows of ${words.window(window_ns)}` +
            (page.all.length > 1 ? ` in ${page.now.label}` : ""));
        const choices = parent.append("div").attr({class: "choices", role: "group", "aria-label": "Curve"});
        addChoices(choices, having, chosen, curve => curve.name, curve => {
            address.go({curve: curve.name});
            d3.select("#worst [aria-pressed=true]").node().focus();
        });
        drawWorst(parent.append("div"), chosen, window_ns);
    }

    function windowSizes() {
        const all = d3.merge(curvesOf(page.now).map(curve => curve.points.map(point => point.window_ns)));
        return [...new Set(all)].sort(d3.ascending);
    }

    return {
        any: () => curvesOf(page.now).length > 0,

        draw() {
            const windows = windowSizes();
            drawTable(emptied("#curve-table"), windows);
            drawChart(emptied("#curves"), windows);
        },

        update() {
            const windows = windowSizes();
            drawChosen(windows.find(window_ns => window_ns === Number(address.get("window"))) ||
                windows.find(window_ns => window_ns >= 1e8) || windows[windows.length - 1]);
        },

        resize() {
            drawChart(emptied("#curves"), windowSizes());
            mark(d3.select("#curve-table [aria-pressed=true]").datum());
        },
    };
})();
