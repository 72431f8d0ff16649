// The tracks of episodes, threads and counters. rows.js says what a track is.
/* global page, choice, ranges, words, colourOf */
/* exported tracks */
"use strict";

const tracks = (() => {
    // Adds each piece's share of each kind to the columns that it covers.
    function spread(pieces, x, columns) {
        const {start_ns, kinds} = page.now.timeline;
        const shares = kinds.map(() => new Float32Array(columns));
        for (const piece of pieces) {
            const from = Math.max(0, x(start_ns + piece[0]));
            const to = Math.min(columns, x(start_ns + piece[0] + piece[1]));
            for (let column = Math.floor(from); column < to; column++) {
                const cover = Math.min(to, column + 1) - Math.max(from, column);
                for (let i = 2; i < piece.length; i += 2)
                    shares[piece[i]][column] += cover * piece[i + 1] / 1000;
            }
        }
        return shares;
    }

    function fillRange(context, x, range, top, height) {
        const from = Math.max(x(range.start_ns), -2), to = Math.min(x(range.end_ns), x.range()[1] + 2);
        context.fillRect(from, top, Math.max(1, to - from), height);
    }

    const latePauses = () => page.now.timeline.pauses.filter(pause => pause.late_tid !== null);

    function threadTrack(thread, height, lateOfAll) {
        const {kinds} = page.now.timeline;
        const late = lateOfAll.filter(pause => pause.late_tid === thread.tid)
            .map(pause => ({start_ns: pause.sync_start_ns, end_ns: pause.sync_start_ns + pause.sync_ns}));
        return {
            label: words.thread(thread),
            height,
            thread: thread.id,
            paint(context, x) {
                const columns = x.range()[1];
                const below = new Float32Array(columns);
                spread(thread.pieces, x, columns).forEach((shares, kind) => {
                    context.fillStyle = colourOf(kinds[kind]);
                    shares.forEach((share, column) => {
                        below[column] += share;
                        if (share > 0)
                            context.fillRect(column, height * (1 - below[column]), 1, height * share);
                    });
                });
                context.fillStyle = colourOf("late");
                late.forEach(range => fillRange(context, x, range, 0.3 * height, 0.4 * height));
            },
            describe(range) {
                const shares = spread(thread.pieces, ns => (ns - range.start_ns) / ranges.length(range), 1);
                const parts = shares.map(([share], kind) => [share, kinds[kind]]).filter(([share]) => share > 1e-4);
                return [
                    ...late.some(sync => ranges.touch(sync, range)) ? ["late to stop for a pause"] : [],
                    ...parts.sort((a, b) => b[0] - a[0])
                        .map(([share, kind]) => `${kind} ${words.percent(Number(share.toFixed(4)))}`),
                ].join(", ") || "unknown";
            },
        };
    }

    // Among several processes, each has a heading, unless each has but one thread.
    function threadTracks() {
        const all = page.now.timeline.threads, late = latePauses(), processes = new Map();
        const height = all.length > 16 ? 15 : 20, count = new Set(all.map(thread => thread.pid)).size;
        for (const thread of choice.threads())
            processes.set(thread.pid, [...processes.get(thread.pid) || [], thread]);
        const headed = count > 1 && count < all.length;
        return [
            ...!headed && all.length ? [{label: "threads", height: 16, role: "heading"}] : [],
            ...[...processes].flatMap(([pid, threads]) => [
                ...headed ? [{label: `${threads[0].process || "process"} (pid ${pid})`, height: 16, role: "heading"}]
                    : [],
                ...threads.map(thread => threadTrack(thread, height, late)),
            ]),
        ];
    }

    function bandTrack({name, kind, episodes}) {
        const height = 15;
        return {
            label: name,
            height,
            paint(context, x) {
                context.fillStyle = colourOf(kind);
                for (const episode of episodes)
                    fillRange(context, x, {start_ns: episode.start_ns, end_ns: x.invert(x(episode.end_ns) - 2)},
                        0, height);
            },
            describe: range => episodes.filter(episode => ranges.touch(episode, range))
                .map(episode => episode.text).join("; ") || "none",
        };
    }

    // From 0 to the series' greatest value.
    function seriesTrack({name, unit, points}) {
        const height = 30;
        const known = points.filter(([, value]) => value !== null);
        const most = d3.max(known, ([, value]) => value) || 1;
        return {
            label: name,
            note: `up to ${words.measure(most, unit)}`,
            height,
            paint(context, x) {
                context.fillStyle = colourOf("idle");
                context.fillRect(0, 0, x.range()[1], height);
                context.strokeStyle = colourOf("counter");
                context.lineWidth = 1.5;
                context.stroke(new Path2D(d3.svg.line().defined(([, value]) => value !== null).x(([ns]) => x(ns))
                    .y(([, value]) => height - 1 - (height - 2) * value / most)(points)));
            },
            describe(range) {
                const distance = ([ns]) => Math.abs(ns - range.start_ns);
                const [, value] = known.reduce((a, b) => distance(b) < distance(a) ? b : a);
                return words.measure(value, unit);
            },
        };
    }

    function piecesIn(view) {
        const [from, to] = [view.start_ns, view.end_ns].map(ns => ns - page.now.timeline.start_ns);
        return choice.threads().flatMap(thread => thread.pieces.filter(([at, ns]) => at < to && from < at + ns));
    }

    return {
        tracks() {
            const {timeline, memory} = page.now;
            const series = (memory && memory.series || []).filter(one => one.points.some(([, value]) => value > 0));
            return [
                ...timeline.bands.map(bandTrack),
                ...threadTracks(),
                ...series.length ? [{label: "counters", height: 16, role: "heading"}] : [],
                ...series.map(seriesTrack),
            ];
        },

        // The colours in view, as [name, meaning].
        colours() {
            const view = choice.view(), seen = new Set();
            for (const piece of piecesIn(view))
                for (let i = 2; i < piece.length; i += 2)
                    seen.add(piece[i]);
            return [
                ...latePauses().some(pause => ranges.touch(pause, view)) ? [["late", "late to stop"]] : [],
                ...page.now.timeline.kinds.filter((kind, index) => seen.has(index))
                    .map(kind => [kind, page.kinds[kind]]),
            ];
        },

        notes(view) {
            const {threads, thread_count: count} = page.now.timeline, listed = choice.threads().length;
            const blurred = piecesIn(view).some(piece => piece.length > 4 && piece[1] > ranges.length(view) / 100);
            return [
                listed < threads.length &&
                    (listed ? `${listed} of ${threads.length} threads match.` : "No thread matches."),
                count > threads.length && `Threads left out, which stalled and ran less: ${count - threads.length}.`,
                blurred && "Where the page has only totals, they are stacked; a report made with --at may have more.",
                listed > 0 && "Blank is unknown.",
            ].filter(Boolean);
        },
    };
})();
