// The rows of the timeline. A track is {label, note, height, paint(context, x, top),
// describe(range)}, where `x` is the scale from instants to pixels and `note` is optional.
/* global page, words */
/* exported tracks */
"use strict";

const tracks = (() => {
    const style = getComputedStyle(document.documentElement);
    const colour = name => style.getPropertyValue(`--${name}`);
    const touches = (a, b) => a.start_ns < b.end_ns && b.start_ns < a.end_ns;
    const length = range => range.end_ns - range.start_ns;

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

    function threadTrack(thread, height) {
        const {kinds, pauses} = page.now.timeline;
        const late = pauses.filter(pause => pause.late_tid !== null && pause.late_tid === thread.tid)
            .map(pause => ({start_ns: pause.sync_start_ns, end_ns: pause.sync_start_ns + pause.sync_ns}));
        return {
            label: [thread.name === null ? "thread" : thread.name, thread.tid].join(" "),
            height,
            paint(context, x, top) {
                const columns = x.range()[1];
                const below = new Float32Array(columns);
                spread(thread.pieces, x, columns).forEach((shares, kind) => {
                    context.fillStyle = colour(kinds[kind]);
                    shares.forEach((share, column) => {
                        below[column] += share;
                        if (share > 0)
                            context.fillRect(column, top + height * (1 - below[column]), 1, height * share);
                    });
                });
                context.fillStyle = colour("late");
                late.forEach(range => fillRange(context, x, range, top + 0.3 * height, 0.4 * height));
            },
            describe(range) {
                if (late.some(sync => touches(sync, range)))
                    return "late to stop for a pause";
                const shares = spread(thread.pieces, ns => (ns - range.start_ns) / length(range), 1);
                const parts = shares.map(([share], kind) => [share, kinds[kind]]).filter(([share]) => share > 0);
                return parts.sort((a, b) => b[0] - a[0])
                    .map(([share, kind]) => `${kind} ${words.percent(Number(share.toFixed(4)))}`).join(", ") ||
                    "unknown";
            },
        };
    }

    function fillRange(context, x, range, top, height) {
        const from = Math.max(x(range.start_ns), -2), to = Math.min(x(range.end_ns), x.range()[1] + 2);
        context.fillRect(from, top, Math.max(1, to - from), height);
    }

    // A bar's height is its pause's length, against the longest in view.
    function pauseTrack({pauses, unwatched}) {
        const height = 40;
        return {
            label: "pauses",
            height,
            paint(context, x, top) {
                const [start_ns, end_ns] = x.domain();
                const shown = pauses.filter(pause => touches(pause, {start_ns, end_ns}));
                const scale = height / d3.max(shown, length);
                context.fillStyle = colour("unwatched");
                unwatched.forEach(gap => fillRange(context, x, gap, top, height));
                for (const pause of shown)
                    for (const [kind, ns] of [[pause.scope === "thread" ? "local-gc" : "stw", length(pause)],
                        ["sync", pause.sync_ns]]) {
                        const tall = Math.max(ns * scale, kind === "sync" ? 0 : 1);
                        context.fillStyle = colour(kind);
                        fillRange(context, x, pause, top + height - tall, tall);
                    }
            },
            describe(range) {
                const near = pauses.filter(pause => touches(pause, range)).sort((a, b) => length(b) - length(a));
                if (!near.length)
                    return unwatched.some(gap => touches(gap, range)) ? "not watched" : "none drawn";
                const count = d3.sum(near, pause => pause.count);
                return words.duration(length(near[0])) +
                    (near[0].sync_ns === null ? "" : `, with ${words.duration(near[0].sync_ns)} of sync`) +
                    (count > 1 ? `; the longest of ${count}` : "");
            },
        };
    }

    function bandTrack({name, kind, episodes}) {
        const height = 14;
        return {
            label: name,
            height,
            paint(context, x, top) {
                context.fillStyle = colour(kind);
                for (const episode of episodes)
                    fillRange(context, x, {start_ns: episode.start_ns, end_ns: x.invert(x(episode.end_ns) - 2)},
                        top, height);
            },
            describe: range => episodes.filter(episode => touches(episode, range))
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
            paint(context, x, top) {
                context.fillStyle = colour("idle");
                context.fillRect(0, top, x.range()[1], height);
                context.strokeStyle = colour("counter");
                context.lineWidth = 1.5;
                context.stroke(new Path2D(d3.svg.line().defined(([, value]) => value !== null).x(([ns]) => x(ns))
                    .y(([, value]) => top + height - 1 - (height - 2) * value / most)(points)));
            },
            describe(range) {
                const distance = ([ns]) => Math.abs(ns - range.start_ns);
                const [, value] = known.reduce((a, b) => distance(b) < distance(a) ? b : a);
                return words.measure(value, unit);
            },
        };
    }

    return {
        all() {
            const {timeline, pauses, memory} = page.now;
            const thin = timeline.threads.length > 16;
            const series = memory && memory.series || [];
            const spikes = {name: "spikes", kind: "spike", episodes: timeline.spikes};
            return [
                ...spikes.episodes.length ? [bandTrack(spikes)] : [],
                ...pauses ? [pauseTrack(timeline)] : [],
                ...timeline.bands.map(bandTrack),
                ...timeline.threads.map(thread => threadTrack(thread, thin ? 12 : 20)),
                ...series.filter(one => one.points.some(([, value]) => value > 0)).map(seriesTrack),
            ];
        },

        // The colours in use, as [name, meaning].
        colours() {
            const {kinds, threads, pauses, unwatched} = page.now.timeline;
            const seen = new Set(pauses.map(pause => pause.scope === "thread" ? "local-gc" : "stw"));
            for (const piece of d3.merge(threads.map(thread => thread.pieces)))
                for (let i = 2; i < piece.length; i += 2)
                    seen.add(kinds[piece[i]]);
            return [
                ...pauses.some(pause => pause.sync_ns > 0) ? [["sync", "a pause's sync phase"]] : [],
                ...pauses.some(pause => pause.late_tid !== null) ? [["late", "late to stop"]] : [],
                ...kinds.filter(kind => seen.has(kind)).map(kind => [kind, page.kinds[kind]]),
                ...page.now.pauses && unwatched.length ? [["unwatched", "pauses not watched"]] : [],
            ];
        },
    };
})();
