// Figures that change as the reader zooms and points. They are written by the scales and the clock
// that come with the data, which are those of the text report.
/* global page, ranges */
/* exported words */
"use strict";

const words = {
    // `unit` is as the JSON spells it.
    measure(value, unit) {
        if (value === null)
            return "unknown";
        const {per, decimals, suffix, whole} = page.scales[unit].find(row => Math.abs(value) < Number(row.below));
        if (!per)
            return suffix;
        const digits = whole && Number.isInteger(value / per) ? 0 : decimals;
        return (Math.round(value / per * 10 ** digits) / 10 ** digits).toFixed(digits) + suffix;
    },

    duration: ns => words.measure(ns, "ns"),
    percent: share => words.measure(share, "share"),
    number: value => words.measure(value, ""),
    // The size of a window, which is round: "10 ms".
    window: ns => words.duration(ns).replace(/\.0+ /, " "),

    count: (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`,
    thread: ({name, tid}) => [name === null ? "thread" : name, tid].join(" ").trim(),

    spike: spike => words.duration(ranges.length(spike)) + (spike.goes_on ? " (not ended)" : "") +
        (spike.requests ? `, ${words.count(spike.requests, "request")}` : "") + `: ${spike.cause}`,

    // As much of a text as fits in `room` characters.
    cut: (text, room) => text.length <= room ? text : room < 3 ? "" : text.slice(0, room - 1) + "…",

    // With enough digits to tell apart two instants that are `apart` ns from each other.
    time(ns, apart) {
        const {view: {clock}, recording} = page.now;
        const digits = Math.min(Math.max(Math.ceil(9 - Math.log10(Math.max(apart, 1)) - 1e-9), 0), 9);
        const since = ns - recording.origin_ns;
        if (!clock)
            return `${(since / 1e9).toFixed(digits)} s`;
        const day_ns = Math.round(since) + clock.since_midnight_ns, seconds = Math.floor(day_ns / 1e9);
        const date = new Date(Date.parse(clock.date) + 1000 * seconds).toISOString();
        const fraction = digits ? "." + String(day_ns - 1e9 * seconds).padStart(9, "0").slice(0, digits) : "";
        return clock.dated ? date.slice(0, 19) + fraction + clock.zone : date.slice(11, 19) + fraction;
    },

    // With at least milliseconds, as findings have.
    instant: (ns, apart = Infinity) => words.time(ns, Math.min(apart, 1e6)),
};
