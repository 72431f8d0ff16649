// The pane under the timeline. Its tabs are the flame graphs, a spike's path, and the pauses by cause.
/* global page, address, choice, words, emptied, addButton, addChoices, addStack, calls, flames, path, pauses */
/* exported pane */
"use strict";

const pane = (() => {
    const TITLES = {
        "cpu": "On the CPU", "events": "Sampled events", "asleep": "Asleep", "pauses": "Inside pauses",
        "waiters": "Waiting for", "holders": "Holding", "likely-holders": "Probably holding",
    };
    // The graph to open for a kind of finding or of time, where no stack decides it.
    const GRAPH_FOR = {pause: "pauses", straggler: "pauses", stw: "pauses", convoy: "waiters", lock: "asleep"};

    const graphTabs = () => (page.now.flames ? page.now.flames.graphs : []).map((graph, index) => ({
        key: String(index + 1), graph, title: graph.lock ? `${TITLES[graph.name]} ${graph.lock}` : TITLES[graph.name],
    }));

    function tabs() {
        const drawPath = parent => {
            path.drawParts(parent, choice.spike());
            return "What took most of the spike.";
        };
        const drawCauses = parent => pauses.drawTotals(parent, choice.range());
        return [
            ...graphTabs(),
            ...pauses.any() ? [{key: "causes", title: "Pauses by cause", draw: drawCauses}] : [],
            ...choice.spike() ? [{key: "path", title: "The spike's path", draw: drawPath}] : [],
        ];
    }

    function drawCulprit(outlined) {
        const place = choice.place(), parent = emptied("#culprit");
        if (place && place.rows)
            parent.append("p").text(`Spike of ${words.spike(place)}`);
        else if (place && place.stack)
            addStack(parent.append("p").text(`${place.title}${outlined ? ", outlined below" : ""}: `), place.stack, 12);
    }

    function drawThread() {
        const parent = emptied("#only"), thread = choice.thread();
        if (thread)
            addButton(parent, `Only ${words.thread(thread)} ✕`, () => {
                address.go({thread: null, call: null});
                d3.select("#graphs [aria-pressed=true]").node().focus();
            }).attr("title", "Show all threads");
    }

    function choose(tab) {
        address.go({at: "timeline", tab: tab.key, call: null});
        d3.select("#graphs [aria-pressed=true]").node().focus();
    }

    return {
        // The graphs run from the general to the particular, so the last that has the stack is best.
        tabFor(place) {
            const graphs = graphTabs(), range = place.start_ns === null ? null : place;
            const has = ({graph}) =>
                calls.follow(calls.grow(graph, range, graph.series).root, place.stack).length === place.stack.length;
            const {state, on} = place.rows && place.parts[0] || {};
            const name = on === "pause" ? "pauses" : {asleep: "asleep", running: "cpu"}[state] || GRAPH_FOR[place.kind];
            const named = graphs.find(({graph}) => graph.name === name);
            const tab = !place.stack ? !place.rows && named
                : place.rows && named || [...graphs].reverse().find(has) || named;
            return tab ? tab.key : state && graphs.length ? "path" : null;
        },

        update() {
            const all = tabs(), tab = all.find(one => one.key === address.get("tab")) || all[0];
            d3.select("#flames").property("hidden", !tab);
            if (!tab) {
                emptied("#flame");
                return;
            }
            addChoices(emptied("#graphs"), all, tab, one => one.title, choose);
            drawThread();
            d3.select("#seek").property("hidden", !tab.graph);
            if (!tab.graph)
                d3.select("#flame-caption").text(tab.draw(emptied("#flame")));
            drawCulprit(tab.graph && flames.draw(tab));
            flames.revealCulprit();
        },
    };
})();
