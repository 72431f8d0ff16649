// The track of pauses, in which a bar's height is its pause's length, and their totals by cause.
/* global page, choice, ranges, words, colourOf, lengthScale, addLengthAxis, addTable, addSwatch */
/* exported pauses */
"use strict";

const pauses = (() => {
    const CAUSE_COLOURS = 4;
    let cached = {};

    const within = range => {
        const pid = choice.pid();
        return page.now.timeline.pauses.filter(pause => (pid === null || pause.pid === pid) &&
            (!range || pause.start_ns < range.end_ns && range.start_ns <= pause.end_ns));
    };
    const countOf = list => d3.sum(list, pause => pause.count);

    // Greatest first.
    function byCause(list) {
        const totals = new Map();
        for (const pause of list) {
            if (!totals.has(pause.cause))
                totals.set(pause.cause, {cause: pause.cause, count: 0, total_ns: 0, longest: pause});
            const total = totals.get(pause.cause);
            total.count++;
            total.total_ns += ranges.length(pause);
            total.longest = ranges.length(pause) > ranges.length(total.longest) ? pause : total.longest;
        }
        return [...totals.values()].sort((a, b) => b.total_ns - a.total_ns);
    }

    // The greatest causes have colours of their own, if there are several.
    function facts() {
        const all = page.now.timeline.pauses;
        if (cached.all !== all) {
            const causes = byCause(all).map(total => total.cause);
            cached = {all, lengths: d3.extent(all, pause => ranges.length(pause) || null),
                coloured: causes.length > 1 ? causes.filter(Boolean).slice(0, CAUSE_COLOURS) : []};
        }
        return cached;
    }

    function colourName(pause) {
        const {coloured} = facts(), index = coloured.indexOf(pause.cause);
        return index >= 0 ? `cause-${index}` : coloured.length ? "cause-other" : pause.kind;
    }

    // Of those that begin in one column of pixels, the longest. Sync takes its share of the height.
    function paint(context, x, y, height) {
        const tallest = new Map(), across = x.copy().clamp(true);
        const fill = (range, name, tall) => {
            context.fillStyle = colourOf(name);
            const from = Math.floor(across(range.start_ns));
            context.fillRect(from, height - tall, Math.max(2, across(range.end_ns) - from), tall);
        };
        page.now.timeline.unwatched.filter(gap => ranges.touch(gap, choice.view()))
            .forEach(gap => fill(gap, "unwatched", height));
        for (const pause of within(choice.view())) {
            const column = Math.floor(across(pause.start_ns)), other = tallest.get(column);
            if (!other || ranges.length(pause) > ranges.length(other))
                tallest.set(column, pause);
        }
        for (const pause of [...tallest.values()].sort((a, b) => ranges.length(a) - ranges.length(b))) {
            const tall = Math.max(2, height - y(ranges.length(pause)));
            fill(pause, colourName(pause), tall);
            if (pause.sync_ns > 0)
                fill(pause, "sync", tall * pause.sync_ns / ranges.length(pause));
        }
    }

    function describe(range) {
        const near = within(range).sort((a, b) => ranges.length(b) - ranges.length(a)), [pause] = near;
        if (!pause)
            return page.now.timeline.unwatched.some(gap => ranges.touch(gap, range)) ? "not watched" : "none drawn";
        return [
            words.duration(ranges.length(pause)),
            pause.sync_ns !== null && `with ${words.duration(pause.sync_ns)} of sync`,
            pause.cause,
            page.now.recording.process_count > 1 && `in pid ${pause.pid}`,
            countOf(near) > 1 && `the longest of ${countOf(near)}`,
        ].filter(Boolean).join(", ");
    }

    const any = () => page.now.timeline !== null && (page.now.pauses !== null || page.now.timeline.pauses.length > 0);

    return {
        any,

        // Of the pauses that touch a range, by their time in it. Empty if none gives a cause.
        causesIn: range => byCause(within(range).map(pause => ({...pause, ...ranges.clip(pause, range)})))
            .filter(total => total.cause !== null && total.total_ns > 0),

        tracks() {
            if (!any())
                return [];
            const {lengths} = facts(), height = !lengths[1] ? 16 : page.now.flames ? 56 : 200;
            const y = lengthScale(lengths, height);
            return [{
                label: "pauses",
                height,
                role: "chart",
                describe,
                paint: (context, x) => paint(context, x, y, height),
                decorate: svg => lengths[1] && addLengthAxis(svg, y),
            }];
        },

        colours() {
            const shown = any() ? within(choice.view()) : [];
            const meaning = (name, pause) => name === "cause-other" ? "other pauses"
                : name === pause.kind ? page.kinds[name] : pause.cause;
            const examples = new Map();
            shown.forEach(pause => examples.set(colourName(pause), pause));
            return [
                ...[...examples].sort().map(([name, pause]) => [name, meaning(name, pause)]),
                ...shown.some(pause => pause.sync_ns > 0) ? [["sync", "a pause's sync phase"]] : [],
                ...any() && page.now.timeline.unwatched.some(gap => ranges.touch(gap, choice.view()))
                    ? [["unwatched", "pauses not watched"]] : [],
            ];
        },

        notes(view) {
            const shown = any() ? within(view) : [], count = countOf(shown);
            return count > shown.length ? [`About ${count} pauses are in view. The page has only the longest of each ` +
                `of ${shown.length} groups of them; a report made with --from and --to has more.`]
                : count > 1 ? [`All ${count} pauses in view are drawn; of those in one pixel, the longest shows.`] : [];
        },

        // For the lower pane. Merged pauses cannot be added up, but the whole recording's totals are known.
        drawTotals(parent, range) {
            const list = within(range), merged = countOf(list) > list.length;
            const totals = merged ? (page.now.pauses || {causes: []}).causes : byCause(list);
            const fillCause = (cell, total) => addSwatch(
                cell, colourName(total.longest || {kind: "stw", ...total}), total.cause || "[none given]");
            addTable(parent, [
                {title: "Total", number: true, text: total => words.duration(total.total_ns)},
                {title: "Pauses", number: true, text: total => total.count},
                ...merged ? []
                    : [{title: "Longest", number: true, text: total => words.duration(ranges.length(total.longest))}],
                {title: "Cause", wide: true, fill: fillCause},
            ], totals.slice(0, 50));
            return merged ? "Pauses by cause over the whole recording, since the page has merged some in this range."
                : `${words.count(list.length, "pause")} in this range, ` +
                    `for ${words.duration(d3.sum(list, ranges.length))} in all.`;
        },
    };
})();
