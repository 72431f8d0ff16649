// The first screen: what was recorded, and what was found.
/* global page, words, emptied, addButton, addShowButton, instant */
/* exported verdict */
"use strict";

const verdict = (() => {
    const WARNINGS = 3;
    const CHANGES = 2;

    function drawTitle({name, subject, pid, runtime, start_ns, end_ns, origin_ns, processors, host, wall_ns}) {
        const title = name || subject || page.now.label;
        document.title = `${title}: stallscope report`;
        const about = pid !== null ? ` (pid ${pid}, ${runtime})` : runtime !== "native" ? ` (${runtime})` : "";
        d3.select("h1").text(title + about);
        d3.select("#subject").text([
            page.now.label,
            start_ns !== null && words.duration(end_ns - start_ns) +
                (start_ns === origin_ns ? "" : ` from ${instant(start_ns)}`),
            processors !== null && words.count(processors, "processor"),
            host,
            wall_ns !== null && new Date(wall_ns / 1e6).toISOString().replace("T", " ").replace(/\..*/, " UTC"),
        ].filter(Boolean).join(" · "));
    }

    function drawFinding(parent, finding, index) {
        const card = parent.append("article").attr("class", "finding");
        card.append("h3").text(`${index + 1}. ${finding.headline}`);
        if (finding.detail)
            card.append("p").attr("class", "lines").text(finding.detail);
        if (finding.advice)
            card.append("p").text(finding.advice);
        if (!page.now.timeline || finding.start_ns === null && !finding.stack)
            return;
        const {start_ns, end_ns} = finding.start_ns === null ? page.now.timeline : finding;
        const place = {start_ns, end_ns, kind: finding.kind, stack: finding.stack, title: `Finding ${index + 1}`};
        const text = finding.start_ns === null ? "Show its stack"
            : `Show ${words.duration(end_ns - start_ns)} at ${instant(start_ns)}` +
              (finding.stack ? ", and the stack" : "");
        addButton(card.append("p").attr("class", "screen"), text, () => page.events.show(place));
    }

    // A change of behaviour need not be a fault, but it is often what the reader came to look for.
    function drawChanges(parent, changes) {
        for (const phase of changes.slice(0, CHANGES)) {
            const line = parent.append("p").attr("class", "change");
            line.append("strong").text("A change at ");
            addShowButton(line, phase);
            line.append("span").text(` ${phase.summary}`);
        }
        if (changes.length > CHANGES)
            parent.append("p").append("a").attr("href", "#details")
                .text(`${words.count(changes.length - CHANGES, "more change")}, under Details`);
    }

    function drawScope(parent, {examined, unexamined}, found) {
        if (!found) {
            parent = parent.append("article").attr("class", `finding ${unexamined.length ? "unknown" : "none"}`);
            parent.append("h3").text("Nothing found.");
            parent.append("p").text(`Examined: ${examined.join(", ") || "nothing"}.`);
        }
        if (unexamined.length)
            parent.append("p").text(`Not examined: ${unexamined.map(gap => gap.what).join(", ")}. `)
                .append("a").attr({href: "#evidence", class: "screen"}).text("Why not");
    }

    return {
        any: () => true,

        draw() {
            const {recording, findings, phases} = page.now;
            drawTitle(recording);
            const parent = emptied("#findings");
            findings.forEach((finding, index) => drawFinding(parent, finding, index));
            drawScope(parent, recording, findings.length > 0);
            drawChanges(parent, (phases || []).slice(1));
            for (const warning of recording.warnings.slice(0, WARNINGS)) {
                const line = parent.append("p").attr("class", "warning");
                line.append("strong").text("Warning: ");
                line.append("span").text(warning);
            }
        },
    };
})();
