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
            recording.samples && words.count(recording.samples, "sample") + (recording.cpu_ns === null ? "."
                : ` stand for ${words.duration(recording.sampled_ns)} of CPU time; ` +
                  `the kernel counted ${words.duration(recording.cpu_ns)}.`),
            recording.samples && `Stacks cut: ${recording.cut_stacks}, guessed: ${recording.guessed_stacks}. ` +
                `Records lost: ${recording.lost}.`,
            recording.cost_share !== null &&
                `Recording cost the program about ${words.percent(recording.cost_share)} of its processors.`,
            ...recording.notes.map(note => note.text),
        ].filter(Boolean);
    }

    function drawProcesses(parent, {processes, process_count}) {
        if (process_count < 2)
            return;
        parent.append("h3").text(`One of ${process_count} processes`);
        parent.append("p").attr("class", "faint").text("A report made with --pid describes another.");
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
            addList(parent, "Not examined", d3.nest().key(gap => gap.why || "").entries(recording.unexamined)
                .map(({key, values}) => `${values.map(gap => gap.what).join(", ")}${key ? ": " + key : "."}`));
            drawSources(parent, page.now);
            addList(parent, "The recording", facts(recording));
            drawProcesses(parent, recording);
        },
    };
})();
