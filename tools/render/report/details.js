// The figures behind the verdict, as tables.
/* global page, choice, ranges, words, emptied, addTable, addStack, addSwatch, addShowButton */
/* exported details */
"use strict";

const details = (() => {
    const timeColumn = (title, key) => ({title, number: true, text: row => words.duration(row[key])});
    const lengthColumn = {title: "Length", number: true, text: row => words.duration(ranges.length(row))};
    const symbolColumn = title => ({title, fill: (cell, row) => cell.append("code").text(row.symbol)});
    const stackColumn = title => ({title, wide: true, fill: (cell, row) => addStack(cell, row.stack)});
    // `list` is where choice.js keeps these rows as places, if it does.
    const atColumn = (rows, list) => ({
        title: "At",
        number: true,
        fill(cell, row) {
            const about = list && `${list}.${rows.indexOf(row) + 1}`;
            addShowButton(cell, choice.placeAt(about) || {start_ns: row.start_ns, end_ns: row.end_ns}, about);
        },
    });

    function addRows(parent, columns, rows) {
        if (rows.length)
            addTable(parent, columns, rows);
    }

    function drawPauses(parent, pauses) {
        const fillCause = (cell, pause) => {
            cell.append("span").text(page.now.view.captions.each_pause[pauses.list.indexOf(pause)]);
            const {stack} = pause.straggler || pause;
            if (stack)
                addStack(cell.append("div").text(pause.straggler ? "late in " : "begun by "), stack, 4);
        };
        addRows(parent, [atColumn(pauses.list, "pause"), lengthColumn, timeColumn("Sync", "sync_ns"),
            {title: "Why", wide: true, fill: fillCause}], pauses.list);
        if (pauses.causes.some(total => total.cause !== null))
            addRows(parent, [timeColumn("Total", "total_ns"), {title: "Pauses", number: true, text: row => row.count},
                {title: "Cause", wide: true, text: row => row.cause || "[none given]"}], pauses.causes);
        if (pauses.symbols.some(({symbol}) => symbol !== "[unattributed]"))
            addRows(parent, [timeColumn("Self", "self_ns"), timeColumn("Total", "total_ns"),
                symbolColumn("Where the pauses' time went")], pauses.symbols.filter(symbol => symbol.self_ns > 0));
    }

    function drawConvoy(parent, convoy, holders) {
        addRows(parent, [timeColumn("Time", "ns"), stackColumn(`Lock ${holders}`)], convoy.holders.slice(0, 5));
        addRows(parent, [timeColumn("Time", "ns"), stackColumn("Waiting in")], convoy.waiters.slice(0, 5));
    }

    function drawStalls(parent, stalls) {
        const fillKind = (cell, {kind}) => addSwatch(cell, kind, kind === "idle" ? "idle on a CPU" : page.kinds[kind]);
        const fillSites = (cell, stall) => stall.sites.slice(0, 3).forEach(site => {
            const line = cell.append("div");
            line.append("code").text(site.symbol);
            line.append("span").attr("class", "faint").text(` ${words.percent(site.ns / stall.total_ns)}`);
        });
        addTable(parent, [
            {title: "Kind", fill: fillKind},
            timeColumn("Over all threads", "total_ns"),
            timeColumn("Longest", "longest_ns"),
            {title: "Evidence", text: stall => stall.evidence},
            {title: "In", wide: true, fill: fillSites},
        ], stalls);
    }

    function drawMemory(parent, memory) {
        parent.append("p").text(page.now.view.captions.memory);
        addRows(parent, [atColumn(), lengthColumn, {title: "Verdict", text: episode => episode.verdict},
            {title: "Latency", number: true, text: ({latency_ratio: ratio}) => ratio && `×${ratio.toFixed(2)}`},
            {title: "Evidence", wide: true, text: episode => [episode.evidence, ...episode.hints].join(" ")},
        ], memory.episodes);
    }

    function drawPhases(parent, phases) {
        addTable(parent, [atColumn(), lengthColumn,
            {title: "What moved", wide: true, text: phase => phase.summary}], phases);
    }

    function drawHot(parent, hot) {
        if (page.now.recording.process_count > 1)
            parent.append("p").attr("class", "faint").text("Over all processes, unless --pid chose one.");
        const share = (title, key) => ({title, number: true, text: row => words.percent(row[key])});
        addRows(parent, [share("Self", "self_share"), share("Total", "total_share"), symbolColumn("Function")], hot);
    }

    // Each is [title, draw, its data].
    function parts() {
        const {pauses, convoys, stalls, memory, phases, hot, view: {captions}} = page.now;
        const lost = Object.entries(stalls || {}).map(([kind, stall]) => ({kind, ...stall}))
            .filter(stall => stall.total_ns > 0).sort((a, b) => b.total_ns - a.total_ns);
        return [
            [captions.pauses, drawPauses, pauses],
            ...captions.each_convoy.map(({heading, holders}, index) =>
                [heading, (parent, convoy) => drawConvoy(parent, convoy, holders), convoys[index]]),
            ["Stalls outside pauses", drawStalls, lost],
            [memory && `Memory: ${memory.verdict}`, drawMemory, memory && memory.source !== "none" && memory],
            ["Phases", drawPhases, phases && phases.length > 1 && phases],
            ["On the CPU", drawHot, hot],
        ].filter(([, , data]) => data && data.length !== 0);
    }

    return {
        any: () => parts().length > 0,

        draw() {
            const parent = emptied("#tables");
            for (const [title, draw, data] of parts()) {
                parent.append("h3").text(title);
                draw(parent, data);
            }
        },
    };
})();
