// How far the rest of the page can be trusted.
/* global page, words, emptied, addTable */
/* exported evidence */
"use strict";

const evidence = (() => {
    const MEANINGS = {
        "exact": "every beginning and end was seen",
        "logged": "taken from a log",
        "sampled": "inferred from samples, so short stalls may be missed or rounded",
        "lower-bound": "some are known to be missed",
    };

    function addList(parent, title, texts) {
        if (!texts.length)
            return;
        parent.append("h3").text(title);
        parent.append("ul").selectAll("li").data(texts).enter().append("li").text(String);
    }

    function drawSources(parent, {pauses, stalls, mmu}) {
        const sources = [
            ...pauses ? [["pauses", pauses.evidence]] : [],
            ...Object.entries(stalls || {}).map(([kind, stall]) => [kind, stall.evidence]),
            ...(mmu ? mmu.curves : []).map(curve => [`the ${curve.name} curve`, curve.evidence]),
        ];
        addList(parent, "Evidence", Object.keys(MEANINGS).map(level => {
            const names = sources.filter(source => source[1] === level).map(([name]) => name);
            return names.length && `${level} (${MEANINGS[level]}): ${names.join(", ")}.`;
        }).filter(Boolean));
    }

    function facts(recording) {
        return [
            recording.subject && `Recorded from: ${recording.subject}`,
            recording.examined.length && `Examined: ${recording.examined.join(", ")}.`,
            page.now.view.captions.recording,
            ...recording.notes.map(note => note.text),
        ].filter(Boolean);
    }

    function drawProcesses(parent, {processes, process_count}) {
        if (process_count < 2)
            return;
        parent.append("h3").text(`${process_count} processes`);
        parent.append("p").attr("class", "faint").text("A report made with --pid is about one alone.");
        addTable(parent, [
            {title: "Pid", number: true, text: process => process.pid},
            {title: "CPU", number: true, text: process => words.duration(process.cpu_ns || process.sampled_ns)},
            {title: "Name", text: process => `${process.name || "[unknown]"} (${process.runtime})`},
        ], processes);
    }

    return {
        any: () => true,

        draw() {
            const recording = page.now.recording;
            const parent = emptied("#limits");
            addList(parent, "Warnings", recording.warnings);
            addList(parent, "Not examined", page.now.view.gaps);
            drawSources(parent, page.now);
            addList(parent, "The recording", facts(recording));
            drawProcesses(parent, recording);
        },
    };
})();
