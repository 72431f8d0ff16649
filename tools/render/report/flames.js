// Flame graphs of the selected range, with callers above their callees.
/* global page, words, emptied, addChoices, addStack, addSvg, widthOf */
/* exported flames */
"use strict";

const flames = (() => {
    const ROW = 19;
    const CHARACTER_WIDTH = 7.3;
    const TITLES = {
        "cpu": "On the CPU", "events": "Sampled events", "asleep": "Asleep", "pauses": "Inside pauses",
        "waiters": "Waiting for", "holders": "Holding", "likely-holders": "Probably holding",
    };
    // The graph to open for a kind of finding or of time, where no stack decides it.
    const GRAPH_FOR = {pause: "pauses", straggler: "pauses", stw: "pauses", convoy: "waiters", lock: "asleep"};
    let graph, slices, root, zoomed, culprit = null;

    const title = one => one.lock ? `${TITLES[one.name]} ${one.lock}` : TITLES[one.name];
    const amount = node => graph.name === "events" ? words.number(node.ns) : words.duration(node.ns);

    // The first slice that a range touches, and the one after its last.
    function slicesOf(range) {
        const edges = page.now.flames.edges_ns;
        if (!range || edges.length < 2)
            return [0, 1];
        const first = Math.min(Math.max(0, d3.bisectRight(edges, range.start_ns) - 1), edges.length - 2);
        return [first, Math.min(Math.max(first + 1, d3.bisectLeft(edges, range.end_ns)), edges.length - 1)];
    }

    function grow(one) {
        const {parents, symbols, names} = page.now.flames;
        const total = new Float64Array(parents.length);
        for (const slice of one.slices.slice(...slices))
            for (let i = 0; i < slice.length; i += 2)
                total[slice[i]] += slice[i + 1];
        for (let call = parents.length - 1; call > 0; call--)
            total[parents[call]] += total[call];
        const nodes = [{name: "all", ns: total[0], depth: 0, children: []}];
        for (let call = 1; call < parents.length; call++)
            if (total[call] > 0) {
                const parent = nodes[parents[call]];
                const name = names[symbols[call]];
                nodes[call] = {name, ns: total[call], depth: parent.depth + 1, parent, children: []};
                parent.children.push(nodes[call]);
            }
        return nodes[0];
    }

    // The nodes along a stack, as far as the tree has it.
    function follow(tree, stack) {
        const path = [];
        for (let i = stack.length - 1, node = tree; i >= 0; i--) {
            node = node.children.find(child => child.name === stack[i]);
            if (!node)
                break;
            path.push(node);
        }
        return path;
    }

    // Gives x and width to the nodes that are wide enough to see, and lists them.
    function layOut(width) {
        const shown = [];
        for (let node = zoomed; node; node = node.parent)
            shown.unshift(Object.assign(node, {x: 0, width}));
        for (let i = shown.length - 1; i < shown.length; i++) {
            let x = shown[i].x;
            for (const child of shown[i].children.sort((a, b) => b.ns - a.ns)) {
                Object.assign(child, {x, width: width * child.ns / zoomed.ns});
                x += child.width;
                if (child.width >= 1.5)
                    shown.push(child);
            }
        }
        return shown;
    }

    function describe(node) {
        return `${node.name}: ${amount(node)}, ${words.percent(node.ns / root.ns)}`;
    }

    function label(node) {
        const room = Math.floor((node.width - 6) / CHARACTER_WIDTH);
        return node.name.length <= room ? node.name : room < 3 ? "" : node.name.slice(0, room - 1) + "…";
    }

    // A function has the same colour everywhere.
    function colour(node) {
        const hash = [...node.name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
        return d3.hsl((graph.name === "asleep" ? 185 : 18) + hash % 32, 0.75, 0.72 + hash % 5 * 0.025);
    }

    function neighbour(shown, node, key) {
        const row = shown.filter(other => other.depth === node.depth);
        return {
            ArrowUp: node.parent,
            ArrowDown: shown.find(other => other.parent === node),
            ArrowLeft: row[row.indexOf(node) - 1],
            ArrowRight: row[row.indexOf(node) + 1],
        }[key];
    }

    function focusOn(node) {
        d3.selectAll("#flame .frame").attr("tabindex", other => other === node ? 0 : -1)
            .filter(other => other === node).node().focus();
    }

    function zoomTo(node) {
        zoomed = node;
        paint();
        focusOn(node);
    }

    function listen(frames, shown) {
        const read = node => d3.select("#flame-readout").text(describe(node));
        frames.on("click", zoomTo).on("mouseover", read).on("focus", read).on("keydown", node => {
            const key = d3.event.key;
            if (key === "Enter" || key === " " || key === "Escape")
                zoomTo(key === "Escape" ? root : node);
            else if (key.startsWith("Arrow"))
                focusOn(neighbour(shown, node, key) || node);
            else
                return;
            d3.event.preventDefault();
        });
    }

    function paint() {
        const parent = emptied("#flame");
        emptied("#flame-readout");
        if (root.ns === 0) {
            parent.append("p").text("No such time was seen in this range.");
            return;
        }
        const width = widthOf(parent);
        const shown = layOut(width);
        const blamed = new Set(culprit ? follow(root, culprit) : []);
        const sought = d3.select("#search").property("value").toLowerCase();
        const frames = addSvg(parent, width, (d3.max(shown, node => node.depth) + 1) * ROW)
            .attr({role: "group", "aria-label": "Flame graph"})
            .selectAll("g").data(shown).enter().append("g")
            .attr({class: "frame", role: "button", "aria-label": describe, tabindex: node => node === zoomed ? 0 : -1})
            .attr("transform", node => `translate(${node.x},${node.depth * ROW})`)
            .classed("blamed", node => blamed.has(node))
            .classed("found", node => sought !== "" && node.name.toLowerCase().includes(sought));
        frames.append("rect").attr({x: 0.5, y: 1, width: node => node.width - 1, height: ROW - 2, fill: colour});
        frames.filter(label).append("text").attr({x: 4, y: ROW / 2, dy: "0.35em"}).text(label);
        listen(frames, shown);
    }

    function open(one) {
        const {edges_ns: edges, least_share: least} = page.now.flames;
        graph = one;
        zoomed = root = grow(graph);
        const [from, to] = slices.map(index => edges[index]);
        const apart = (to - from) / 10;
        const when = edges.length ? `, from ${words.instant(from, apart)} to ${words.instant(to, apart)}` : "";
        d3.select("#flame-caption").text(
            `${title(graph)}${when}: ${amount(root)} in all. Callers are above their callees. ` +
            (least > 0 ? `Calls under ${words.percent(least)} of their moment are counted with their callers.` : ""))
            .append("span").attr("class", "screen").text(" Click, or use the arrows and Enter, to zoom.");
        paint();
    }

    function offer(chosen) {
        addChoices(emptied("#graphs"), page.now.flames.graphs, chosen, title, open);
        open(chosen);
    }

    // The graphs run from the general to the particular, so the last that has the stack is best.
    function graphFor(place) {
        const graphs = [...page.now.flames.graphs].reverse();
        const has = one => follow(grow(one), place.stack).length === place.stack.length;
        return place.stack && graphs.find(has) ||
            graphs.reverse().find(one => one.name === GRAPH_FOR[place.kind]) || graphs[0];
    }

    const any = () => page.now.flames !== null;

    d3.select("#search").on("input", paint);
    page.events.on("range.flames", range => {
        if (!any())
            return;
        slices = slicesOf(range);
        culprit = null;
        emptied("#culprit");
        open(graph);
    });
    page.events.on("show.flames", place => {
        if (!any())
            return;
        culprit = place.stack;
        offer(graphFor(place));
        if (culprit) {
            const outlined = follow(root, culprit).length > 0 ? ", outlined below" : "";
            addStack(emptied("#culprit").append("p").text(`${place.title}${outlined}: `), culprit, 12);
        }
    });

    return {
        any,

        draw() {
            slices = slicesOf(page.now.timeline);
            culprit = null;
            emptied("#culprit");
            offer(page.now.flames.graphs[0]);
        },

        resize: paint,
    };
})();
