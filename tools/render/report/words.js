// Figures as people read them, in the forms that the text report uses.
/* exported words */
"use strict";

const words = {
    duration(ns) {
        if (ns === null)
            return "unknown";
        const units = [[60e9, "min", 600e9], [1e9, "s", 999.5e6], [1e6, "ms", 999.5e3], [1e3, "µs", 999.5]];
        const unit = units.find(([, , from]) => ns >= from);
        return unit ? `${Number((ns / unit[0]).toPrecision(3))} ${unit[1]}` : `${Math.round(ns)} ns`;
    },

    // Seconds, with enough digits to tell apart two instants that are `apart` ns from each other.
    seconds(ns, apart) {
        const digits = Math.ceil(9 - Math.log10(Math.max(apart, 1)) - 1e-9);
        return `${(ns / 1e9).toFixed(Math.max(0, digits))} s`;
    },

    // Neither 0% nor 100% unless it is so.
    percent(share) {
        if (share === null)
            return "unknown";
        if (share > 0 && share < 0.0005)
            return "<0.1%";
        if (share < 1 && share >= 0.9995)
            return ">99.9%";
        const extreme = share > 0 && share < 0.0095 || share < 1 && share > 0.99;
        return `${(100 * share).toFixed(extreme ? 1 : 0)}%`;
    },

    number(value) {
        const unit = [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([size]) => Math.abs(value) >= size) || [1, ""];
        return Number((value / unit[0]).toPrecision(3)) + unit[1];
    },

    measure(value, unit) {
        if (unit === "share")
            return words.percent(value);
        return unit === "ns" ? words.duration(value)
            : words.number(value) + ({"1/s": "/s", "bytes/s": "B/s"}[unit] || ` ${unit}`.trimEnd());
    },

    // A kind of time, for a reader who has not met its name.
    kind(name) {
        const meaning = {
            "stw": "all stopped",
            "frozen": "stopped from outside",
            "throttle": "over the CPU quota",
            "runqueue": "waiting for a CPU",
            "fault": "page faults",
            "assist": "helping the collector",
            "sweep": "seeking free memory",
            "local-gc": "its own collection",
            "background": "the collector's workers",
            "spin": "spinning for a lock",
            "lock": "asleep on a lock",
        }[name];
        return meaning ? `${name} (${meaning})` : name;
    },

    // Of one of the section memory's verdicts.
    memory(verdict) {
        return {
            quiet: "Memory was not slow.",
            slow: "Memory was slow at times.",
            self: "Memory was slow at times, through the program's own traffic.",
            neighbour: "Memory was slow at times, through others' traffic.",
            both: "Memory was slow at times, through both the program's traffic and others'.",
        }[verdict] || "Whether memory was slow is unknown.";
    },

    count(number, noun) {
        return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
    },
};
