// What the address asks for in the recording that is shown: a range, threads, and a place.
/* global page, address, ranges */
/* exported choice */
"use strict";

const choice = (() => {
    const SHORTEST_VIEW_NS = 1000;
    const allThreads = () => page.now.timeline ? page.now.timeline.threads : [];

    // Slides a range, and shortens it if it must, to lie inside the recording.
    function fitted(middle_ns, length_ns) {
        const whole = page.now.timeline;
        const size = Math.min(Math.max(length_ns, SHORTEST_VIEW_NS), ranges.length(whole));
        const start_ns = Math.max(whole.start_ns, Math.min(middle_ns - size / 2, whole.end_ns - size));
        return {start_ns, end_ns: start_ns + size};
    }

    // Each has start_ns and end_ns, and may have a kind, a stack, and a title for that.
    const PLACES = {
        finding: () => page.now.view.verdict.filter(block => block.place).map(block => block.place),
        spike: () => page.now.spikes,
        pause: () => (page.now.pauses ? page.now.pauses.list : []).map(({start_ns, end_ns, straggler}) =>
            ({start_ns, end_ns, kind: "pause", stack: straggler && straggler.stack, title: "The late thread"})),
    };

    function placeAt(about) {
        const [list, number] = (about || "").split(".");
        return Object.keys(PLACES).includes(list) && PLACES[list]()[number - 1] || null;
    }

    return {
        fitted,
        placeAt,

        view() {
            const asked = address.range("view") || page.now.timeline;
            return fitted(ranges.middle(asked), ranges.length(asked));
        },

        // Null if nothing is selected.
        selection: () => page.now.timeline && address.range("select"),

        // What the lower pane is about; null for the whole recording.
        range: () => choice.selection() || page.now.timeline && address.range("view") && choice.view(),

        place: () => placeAt(address.get("about")),

        // The place, if it is a spike or a finding about one.
        spike() {
            const place = choice.place();
            return place && page.now.spikes.find(spike => spike === place ||
                !place.rows && spike.start_ns === place.start_ns && spike.end_ns === place.end_ns) || null;
        },

        // Null for all.
        pid() {
            const pid = Number(address.get("pid"));
            return allThreads().some(thread => thread.pid === pid) ? pid : null;
        },

        // The words that were typed to find threads.
        words: () => (address.get("find") || "").toLowerCase().split(/\s+/).filter(Boolean),

        // Those that the filters leave.
        threads() {
            const pid = choice.pid(), sought = choice.words();
            return allThreads().filter(thread => (pid === null || thread.pid === pid) && sought.every(
                word => [thread.name, thread.tid, thread.process, thread.pid].join(" ").toLowerCase().includes(word)));
        },

        thread: () => allThreads().find(thread => thread.id === Number(address.get("thread"))) || null,
    };
})();
