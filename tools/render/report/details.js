// The figures behind the verdict, as tables.
/* global page, words, emptied, addTable, addStack, addSwatch, addShowButton */
/* exported details */
"use strict";

const details = (() => {
    const length = range => range.end_ns - range.start_ns;
    const timeColumn = (title, key) => ({title, number: true, text: row => words.duration(row[key])});
    const lengthColumn = {title: "Length", number: true, text: row => words.duration(length(row))};
    const symbolColumn = title => ({title, fill: (cell, row) => cell.append("code").text(row.symbol)});
    const stackColumn = title => ({title, wide: true, fill: (cell, row) => addStack(cell, row.stack)});
    const atColumn = more => ({
        title: "At",
        number: true,
        fill: (cell, row) => addShowButton(cell, {start_ns: row.start_ns, end_ns: row.end_ns, ...more(row)}),
    });

    function addRows(parent, columns, rows) {
        if (rows.length)
            addTable(parent, columns, rows);
    }

    function fillCause(cell, pause) {
        const late = pause.straggler;
        cell.append("span").text([
            pause.cause,
            pause.scope === "thread" && `thread ${pause.tid} only`,
            late && `waited for thread ${late.tid}${late.state ? `, ${late.state}` : ""}${late.stack ? " in" : ""}`,
            !late && pause.stack && "begun in",
        ].filter(Boolean).join("; ") + " ");
        addStack(cell, (late || pause).stack, 4);
    }

    function drawPauses(parent, pauses) {
        parent.append("p").text(!pauses.count ? `None was seen (${pauses.evidence}).`
            : `${words.count(pauses.count, "pause")} took ${words.duration(pauses.total_ns)} in all: median ` +
              `${words.duration(pauses.p50_ns)}, p99 ${words.duration(pauses.p99_ns)}, longest ` +
              `${words.duration(pauses.max_ns)} (${pauses.evidence}).`);
        const place = ({straggler}) => ({kind: "pause", stack: straggler && straggler.stack, title: "The late thread"});
        addRows(parent, [atColumn(place), lengthColumn, timeColumn("Sync", "sync_ns"),
            {title: "Why", wide: true, fill: fillCause}], pauses.list);
        addRows(parent, [timeColumn("Self", "self_ns"), timeColumn("Total", "total_ns"),
            symbolColumn("Where the pauses' time went")], pauses.symbols.filter(symbol => symbol.self_ns > 0));
    }

    function drawConvoys(parent, convoys) {
        for (const convoy of convoys) {
            const lock = [convoy.symbol, convoy.address].filter(Boolean).join(" at ") || "of unknown address";
            const held = convoy.holder_evidence === "likely" ? "Probably held in" : "Held in";
            parent.append("p").text(`The lock ${lock} (${convoy.kind}) wasted ` +
                `${words.duration(convoy.wasted_ns)} in ${words.count(convoy.episode_count, "episode")}.`);
            addRows(parent, [timeColumn("Time", "ns"), stackColumn("Waiting in")], convoy.waiters.slice(0, 5));
            addRows(parent, [timeColumn("Time", "ns"), stackColumn(held)], convoy.holders.slice(0, 5));
        }
    }

    function drawStalls(parent, stalls) {
        const fillKind = (cell, {kind}) => addSwatch(cell, kind, kind === "idle" ? "idle on a CPU" : words.kind(kind));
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
        parent.append("p").text([
            words.memory(memory.verdict),
            memory.why_unknown,
            memory.calm_latency_ns !== null &&
                `A load from memory took ${words.duration(memory.calm_latency_ns)} in calm time.`,
            memory.bytes_per_s !== null && `Traffic was ${words.measure(memory.bytes_per_s, "bytes/s")}.`,
        ].filter(Boolean).join(" "));
        addRows(parent, [atColumn(() => ({})), lengthColumn, {title: "Verdict", text: episode => episode.verdict},
            {title: "Latency", number: true, text: ({latency_ratio: ratio}) => ratio && `×${ratio.toFixed(2)}`},
            {title: "Evidence", wide: true, text: episode => [episode.evidence, ...episode.hints].join(" ")},
        ], memory.episodes);
    }

    function drawPhases(parent, phases) {
        addTable(parent, [atColumn(() => ({})), lengthColumn,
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
        const {pauses, convoys, stalls, memory, phases, hot} = page.now;
        const lost = Object.entries(stalls || {}).map(([kind, stall]) => ({kind, ...stall}))
            .filter(stall => stall.total_ns > 0).sort((a, b) => b.total_ns - a.total_ns);
        return [
            ["Pauses", drawPauses, pauses],
            ["Convoys", drawConvoys, convoys],
            ["Stalls outside pauses", drawStalls, lost],
            ["Memory", drawMemory, memory && memory.source !== "none" && memory],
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
