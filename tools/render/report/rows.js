// Lays out the tracks, one to a row. Only the rows in view are painted, since there may be a thousand.
//
// A track is {label, height}, and may have: a note; thread, the id that a click chooses;
// paint(context, x), for a canvas; decorate(svg, x), for what lies over that; and describe(range).
// `x` is the scale from instants to pixels.
/* global address, emptied */
/* exported rows */
"use strict";

const rows = (() => {
    const list = document.getElementById("rows");
    let unpainted = [], all = [], scale;

    function paint(row) {
        const track = d3.select(row).datum(), plot = d3.select(row).select(".plot");
        const width = scale.range()[1], ratio = Math.ceil(window.devicePixelRatio);
        if (track.paint) {
            const context = plot.append("canvas").attr({width: width * ratio, height: track.height * ratio})
                .node().getContext("2d");
            context.scale(ratio, ratio);
            track.paint(context, scale);
        }
        if (track.decorate)
            track.decorate(plot.append("svg").attr({width, height: track.height}), scale);
    }

    function paintWhere(isWanted) {
        const wanted = new Set(unpainted.filter(isWanted));
        unpainted = unpainted.filter(row => !wanted.has(row));
        wanted.forEach(paint);
    }

    function paintVisible() {
        paintWhere(row => Math.abs(row.offsetTop - list.scrollTop) < Math.max(window.innerHeight, 600));
    }

    const isChosen = track => String(track.thread) === address.get("thread");

    function choose(track) {
        address.go({at: "timeline", thread: isChosen(track) ? null : track.thread, call: null});
        document.getElementById("tracks").focus({preventScroll: true});
    }

    function addLabel(row, track, left) {
        const cell = row.append("div").attr({class: "label", title: track.label}).style("width", `${left}px`);
        if (track.thread) // the arrow keys choose one, where Tab would take too long
            cell.append("button").attr({type: "button", tabindex: -1, "aria-pressed": isChosen(track)})
                .text(track.label).on("click", choose);
        else
            cell.append("span").text(track.label);
        if (track.note)
            cell.append("small").text(track.note);
    }

    list.addEventListener("scroll", paintVisible);
    window.addEventListener("beforeprint", () => paintWhere(() => true));

    return {
        choose,
        chosen: () => all.filter(track => track.thread && isChosen(track)).pop(),
        trackOf: element => element.closest(".row") && d3.select(element.closest(".row")).datum(),

        draw(tracks, x, left) {
            const scrolled = list.scrollTop, parent = emptied(list);
            [all, scale] = [tracks, x];
            unpainted = tracks.map(track => {
                const row = parent.append("div").datum(track).attr("class", `row ${track.role || ""}`)
                    .style("height", `${track.height}px`);
                addLabel(row, track, left);
                row.append("div").attr("class", "plot").style("width", `${x.range()[1]}px`);
                return row.node();
            });
            list.scrollTop = scrolled;
            paintVisible();
        },

        // Scrolls as little as shows the rows whose tracks pass the test, or the first of them.
        reveal(test) {
            const found = [...list.children].filter((row, index) => test(all[index]));
            if (!found.length)
                return;
            const last = found[found.length - 1];
            const least = last.offsetTop + last.offsetHeight - list.clientHeight;
            list.scrollTop = Math.min(Math.max(list.scrollTop, least), found[0].offsetTop);
            paintVisible();
        },
    };
})();
