// All that the reader has chosen. It is kept in the address, after the #, so that Reload, Back and a
// copied address show the same view. Anyone can edit an address, so each reader of a key checks it.
//
//   at               the section to scroll to
//   file             the recording, from 1
//   view, select     ranges, as 1.5..2 in seconds from the recording's origin
//   about            what is pointed out: finding.1, spike.3, pause.2
//   pid, find        which threads are listed
//   thread           the chosen one's id
//   tab, search, call   the lower pane, what is sought in it, and the call that it is zoomed to
//   window, curve    whose worst windows are listed
/* global page */
/* exported address */
"use strict";

const address = (() => {
    const SETTLE_MS = 300;
    const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const text = state => String(new URLSearchParams(state));
    let state = read(), written = text(state), timer = null;

    function write(replace) {
        clearTimeout(timer);
        written = text(state);
        // An empty fragment would scroll to the top.
        location[replace ? "replace" : "assign"](`${location.href.split("#")[0]}#${written || "="}`);
    }

    window.addEventListener("hashchange", () => {
        if (text(read()) === written)
            return;
        clearTimeout(timer);
        const before = state;
        state = read();
        written = text(state);
        page.events.change(state.at !== before.at);
    });

    return {
        get: key => state[key],

        // The item of `list` that a key numbers from 1; undefined if there is none.
        item: (key, list) => list[Number(state[key]) - 1],

        // Null if the key holds none.
        range(key) {
            const [start_ns, end_ns] = (state[key] || "").split("..")
                .map(seconds => page.now.recording.origin_ns + Math.round(seconds * 1e9));
            return start_ns < end_ns && isFinite(end_ns - start_ns) ? {start_ns, end_ns} : null;
        },

        // A value may be a range, and null removes its key. `how` is "step" for one that Back undoes,
        // "amend" for a part of the last step, and "stream" for one of many in quick succession, as
        // from a key that is held down: browsers limit how often an address may change.
        go(changes, how = "step") {
            const seconds = ns => Number(((ns - page.now.recording.origin_ns) / 1e9).toFixed(9));
            state = {...state};
            for (const [key, value] of Object.entries(changes))
                if (value === null || value === undefined || value === "")
                    delete state[key];
                else
                    state[key] = typeof value === "object" ? `${seconds(value.start_ns)}..${seconds(value.end_ns)}`
                        : String(value);
            clearTimeout(timer);
            if (how === "stream")
                timer = setTimeout(write, SETTLE_MS, true);
            else if (text(state) !== written)
                write(how === "amend");
            page.events.change("at" in changes);
        },

        // Forgets all else, since it was about another recording.
        open(file) {
            this.go({...Object.fromEntries(Object.keys(state).map(key => [key, null])), file});
        },
    };
})();
