// The timeline above a pane about the selected range. Together they fit the window.
/* global page, address, choice, ranges, timeline, pane */
/* exported explorer */
"use strict";

const explorer = (() => {
    const parts = () => page.now.timeline ? [timeline, pane] : [pane];

    page.events.on("show", (place, about) => {
        const range = place.start_ns === null ? null : place;
        // Where the cause is unknown, it may be in any thread.
        const [part] = place.parts || [], thread = part && part.state ? place.rows[part.row].id : null;
        address.go({
            at: "timeline", about, select: range, thread, pid: null, find: null, call: null, tab: pane.tabFor(place),
            view: range && choice.fitted(ranges.middle(range), ranges.length(range) * (place.rows ? 1.5 : 3)),
        });
        d3.select("#tracks").node().focus({preventScroll: true});
    });

    return {
        any: () => page.now.timeline !== null || page.now.flames !== null,

        draw() {
            d3.select("#timeline").classed("fills", page.now.timeline !== null && page.now.flames !== null);
            d3.select("#upper").property("hidden", page.now.timeline === null);
            if (page.now.timeline)
                timeline.draw();
        },

        update: () => parts().forEach(part => part.update()),
        resize: () => parts().forEach(part => part.update()),
    };
})();
