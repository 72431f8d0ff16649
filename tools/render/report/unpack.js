// Reads the parts of a recording's data that are packed to save room; tools/render/pictures.h has
// their formats.
/* exported unpack */
"use strict";

const unpack = (() => {
    function pausesOf({start_ns: since_ns, pauses: {causes, processes}}) {
        const all = [];
        for (const {pid, pauses} of processes) {
            let start_ns = since_ns;
            for (const [offset, ns, cause, count = 1, local, syncAt = 0, sync_ns = null, late = null] of pauses) {
                start_ns += offset;
                all.push({
                    pid, start_ns, end_ns: start_ns + ns, cause: causes[cause], count, sync_ns,
                    kind: local ? "local-gc" : "stw", sync_start_ns: start_ns + syncAt, late_tid: late,
                });
            }
        }
        return all;
    }

    // Each mark becomes its start_ns, its length_ns, its call and its ns.
    function undoDifferences(marks) {
        let start_ns = 0, excess_ns = 0;
        for (let i = 0; i < marks.length; i += 4) {
            marks[i] = start_ns += marks[i];
            marks[i + 3] = (excess_ns += marks[i + 3]) + marks[i + 1];
        }
    }

    return recording => {
        if (recording.timeline)
            recording.timeline.pauses = pausesOf(recording.timeline);
        for (const graph of recording.flames ? recording.flames.graphs : [])
            graph.series.forEach(series => undoDifferences(series.marks));
        recording.latency = recording.latency.map(
            ([start_ns, end_ns, count, p50, p99, longest]) => ({start_ns, end_ns, count, p50, p99, longest}));
    };
})();
