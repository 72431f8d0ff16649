// A flame graph of the selected range and threads, with callers above their callees.
/* global page, address, choice, words, emptied, addSvg, widthOf, calls */
/* exported flames */
"use strict";

const flames = (() => {
    const ROW = 19;
    const CHARACTER_WIDTH = 7.3;
    const LEAST_WIDTH = 1.5;
    const LEAST_CULPRIT_SHARE = 0.15; // of the width, before the graph zooms in on it
    let graph, tree, found, revealed;

    const amount = ns => graph.name === "events" ? words.number(Math.round(ns)) : words.duration(Math.round(ns));
    const describe = node => `${node.name}: ${amount(node.ns)}, ${words.percent(node.ns / tree.root.ns)}`;

    // Gives x and width to the nodes that are wide enough to see, and lists them. A caller's thinner
    // callees are listed as one.
    function layOut(zoomed, width) {
        const shown = [], thin = [];
        for (let node = zoomed; node; node = node.parent)
            shown.unshift(Object.assign(node, {x: 0, width}));
        for (let i = shown.length - 1; i < shown.length; i++) {
            let x = shown[i].x;
            for (const child of shown[i].children.sort((a, b) => b.ns - a.ns)) {
                Object.assign(child, {x, width: width * child.ns / zoomed.ns});
                x += child.width;
                if (child.width >= LEAST_WIDTH)
                    shown.push(child);
            }
            const rest = shown[i].children.filter(child => child.width < LEAST_WIDTH);
            if (rest.length)
                thin.push({...rest[0], width: x - rest[0].x, holds: rest.some(child => child.holds)});
        }
        return [shown, thin];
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

    function focusOn({call}) {
        d3.selectAll("#flame .frame").attr("tabindex", node => node.call === call ? 0 : -1)
            .filter(node => node.call === call).node().focus();
    }

    function zoomTo(node) {
        address.go({call: node.call});
        focusOn(node);
    }

    function listen(frames, shown) {
        const read = node => d3.select("#readout").text(describe(node));
        frames.on("click", zoomTo).on("mouseover", read).on("focus", read).on("keydown", node => {
            const key = d3.event.key;
            if (key === "Enter" || key === " " || key === "Escape")
                zoomTo(key === "Escape" ? tree.root : node);
            else if (key.startsWith("Arrow"))
                focusOn(neighbour(shown, node, key) || node);
            else
                return;
            d3.event.preventDefault();
        });
    }

    function paint(parent, blamed) {
        const leaf = blamed[blamed.length - 1];
        const zoomed = tree.nodes[Number(address.get("call"))] ||
            leaf && [tree.root, ...blamed].find(node => leaf.ns >= LEAST_CULPRIT_SHARE * node.ns) || tree.root;
        const width = widthOf(parent), [shown, thin] = layOut(zoomed, width);
        const svg = addSvg(parent, width, (d3.max([...shown, ...thin], node => node.depth) + 1) * ROW)
            .attr({role: "group", "aria-label": "Flame graph"});
        const frames = svg.selectAll("g").data(shown).enter().append("g")
            .attr({class: "frame", role: "button", "aria-label": describe, tabindex: node => node === zoomed ? 0 : -1})
            .attr("transform", node => `translate(${node.x},${node.depth * ROW})`)
            .classed({blamed: node => blamed.includes(node), found: node => node.found});
        frames.append("rect").attr({x: 0.5, y: 1, width: node => node.width - 1, height: ROW - 2, fill: colour});
        const label = node => words.cut(node.name, (node.width - 6) / CHARACTER_WIDTH);
        frames.filter(label).append("text").attr({x: 4, y: ROW / 2, dy: "0.35em"}).text(label);
        svg.selectAll(".thin").data(thin).enter().append("rect").attr({
            class: node => node.holds ? "thin found" : "thin", x: node => Math.min(node.x, width - 2),
            y: node => node.depth * ROW + 1, width: node => Math.max(node.width, node.holds ? 2 : 0.5), height: ROW - 2,
        }).on("mouseover", () => d3.select("#readout").text("Calls too thin to draw; click their caller to zoom."));
        listen(frames, shown);
    }

    function tellMatches(text) {
        const ns = d3.sum(found, node => node.ns), cut = page.now.flames.least_share > 0;
        d3.select("#search").property("value", text);
        d3.select("#matches").text(!text ? "" : !found.length ? "No match"
            : `${cut ? "At least " : ""}${words.percent(ns / tree.root.ns)} matches (${amount(ns)})`);
    }

    function whose() {
        const thread = choice.thread(), pid = choice.pid();
        if (thread)
            return graph.name === "pauses" ? `pid ${thread.pid}` : words.thread(thread);
        return choice.words().length ? `${words.count(choice.threads().length, "matching thread")}`
            : pid === null ? "all threads" : `pid ${pid}`;
    }

    function caption(title) {
        const least = page.now.flames.least_share;
        return [
            `${title}, for ${whose()}: ${amount(tree.root.ns)} in all.`,
            tree.estimated && `The page keeps only some samples here, so this is estimated from ${tree.count}; ` +
                "a report made with --from and --to has more.",
            least > 0 && `Rare calls (up to ${words.percent(least)} each) are counted with their callers.`,
        ].filter(Boolean).join(" ");
    }

    d3.select("#search").on("input", () =>
        address.go({search: d3.event.target.value}, address.get("search") ? "amend" : "step"))
        .on("keydown", () => d3.event.key === "Enter" && found.length && zoomTo(found[0]));

    return {
        // Returns whether the chosen place's stack is outlined.
        draw(tab) {
            const place = choice.place(), parent = emptied("#flame"), text = address.get("search") || "";
            graph = tab.graph;
            tree = calls.grow(graph, choice.range());
            found = calls.search(tree, text);
            tellMatches(text);
            d3.select("#flame-caption").text(caption(tab.title));
            const blamed = place && place.stack ? calls.follow(tree.root, place.stack) : [];
            if (tree.root.ns > 0)
                paint(parent, blamed);
            else
                parent.append("p").text(tree.estimated ? "The page keeps too little of this range to tell."
                    : "No such time was seen in this range.");
            return blamed.length > 0;
        },

        // Scrolls to the innermost outlined frame, or else past the callers that all stacks share.
        revealCulprit() {
            const key = ["file", "about", "tab", "thread", "call"].map(address.get).join();
            const pane = d3.select("#flame").node(), frames = d3.selectAll("#flame .frame").data();
            const blamed = d3.max(d3.selectAll("#flame .blamed").data(), node => node.depth);
            const trunk = d3.max(frames.filter(node => node.width > 0.95 * frames[0].width), node => node.depth);
            if (key !== revealed)
                pane.scrollTop = blamed && !address.get("call") ? (blamed + 2) * ROW - pane.clientHeight
                    : (trunk - 1) * ROW;
            revealed = key;
        },
    };
})();
