// The first screen: what was recorded, and what was found.
/* global page, words, emptied, addButton, addShowButton, instant */
/* exported verdict */
"use strict";

const verdict = (() => {
    // How many of each the first screen shows.
    const WARNINGS = 3;
    const CHANGES = 2;
    const EVENTS = 3;
    const KEPT_RANGES = 4;

    // A link to the rest of a list of which only the first are shown.
    function addMore(parent, count, noun, section) {
        if (count > 0)
            parent.append("p").append("a").attr("href", section)
                .text(`${words.count(count, "more " + noun)}, under ${d3.select(section).select("h2").text()}`);
    }

    function drawTitle({name, subject, pid, pid_count, runtime, start_ns, end_ns, origin_ns, processors, host,
        wall_ns}) {
        const title = name || subject || page.now.label;
        document.title = `${title}: stallscope report`;
        const about = pid !== null ? ` (pid ${pid}, ${runtime})` : runtime !== "native" ? ` (${runtime})` : "";
        d3.select("h1").text(title + about);
        d3.select("#subject").text([
            page.now.label,
            start_ns !== null && words.duration(end_ns - start_ns) +
                (start_ns === origin_ns ? "" : ` from ${instant(start_ns)}`),
            processors !== null && words.count(processors, "processor"),
            pid_count > 1 && `one of ${pid_count} processes`,
            host,
            wall_ns !== null && new Date(wall_ns / 1e6).toISOString().replace("T", " ").replace(/\..*/, " UTC"),
        ].filter(Boolean).join(" · "));
    }

    const hasExpired = ({detail, start_ns, end_ns}) => detail !== null && !detail.length && end_ns > start_ns;

    // A flight recording's findings are only of the time whose detail it kept.
    function drawKept(parent, {detail, start_ns, end_ns}) {
        const kept_ns = d3.sum(detail || [], range => range.end_ns - range.start_ns);
        if (detail === null || kept_ns >= end_ns - start_ns)
            return;
        const ranges = detail.slice(-KEPT_RANGES)
            .map(range => `${instant(range.start_ns)} to ${instant(range.end_ns)}`);
        if (detail.length > KEPT_RANGES)
            ranges.push(`and ${detail.length - KEPT_RANGES} earlier`);
        parent.append("p").text(!detail.length ? "The detail of this range has expired; only its summaries are left."
            : `Detail is kept for ${words.duration(kept_ns)} (${ranges.join(", ")}); of the rest, only summaries ` +
              "are left.");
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
    function drawChanges(parent, changes, memory) {
        const shown = changes.slice(0, CHANGES);
        const card = parent.append("article").attr("class", "changes");
        card.append("h3").text(`Its behaviour changed at ${shown.map(phase => instant(phase.start_ns)).join(" and ")}` +
            (changes.length > CHANGES ? ", and later." : "."));
        for (const phase of shown) {
            const line = card.append("p").attr("class", "change lines").text("From ");
            addShowButton(line, phase);
            line.append("span").text(` to ${instant(phase.end_ns)}:\n${phase.summary.replaceAll(". ", ".\n")}`);
        }
        addMore(card, changes.length - CHANGES, "change", "#details");
        if (memory && memory.verdict === "quiet")
            card.append("p").text(words.memory(memory.verdict));
    }

    // Such as a trigger's hits.
    function drawEvents(parent, notes) {
        const events = notes.filter(note => note.kind === "info" && note.time_ns !== null);
        for (const event of events.slice(0, EVENTS))
            parent.append("p").text(event.text);
        addMore(parent, events.length - EVENTS, "event", "#evidence");
    }

    function drawWarnings(parent, warnings) {
        for (const warning of warnings.slice(0, WARNINGS)) {
            const line = parent.append("p").attr("class", "warning");
            line.append("strong").text("Warning: ");
            line.append("span").text(warning);
        }
        addMore(parent, warnings.length - WARNINGS, "warning", "#evidence");
    }

    function drawScope(parent, {examined, unexamined}, found, changed) {
        if (!found) {
            parent = parent.append("article").attr("class", `finding ${unexamined.length ? "unknown" : "none"}`);
            parent.append("h3").text(
                changed ? "Nothing else found." : examined.length ? "Nothing found." : "Nothing could be examined.");
            if (examined.length)
                parent.append("p").text(`Examined: ${examined.join(", ")}.`);
        }
        if (unexamined.length)
            parent.append("p").text(`Not examined: ${unexamined.map(gap => gap.what).join(", ")}. `)
                .append("a").attr({href: "#evidence", class: "screen"}).text("Why not");
    }

    return {
        any: () => true,

        draw() {
            const {recording, findings, phases, memory} = page.now;
            const changes = (phases || []).slice(1);
            drawTitle(recording);
            const parent = emptied("#findings");
            drawKept(parent, recording);
            findings.forEach((finding, index) => drawFinding(parent, finding, index));
            if (changes.length)
                drawChanges(parent, changes, memory);
            if (!hasExpired(recording))
                drawScope(parent, recording, findings.length > 0, changes.length > 0);
            drawEvents(parent, recording.notes);
            drawWarnings(parent, recording.warnings);
        },
    };
})();
