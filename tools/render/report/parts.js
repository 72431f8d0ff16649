// What the sections of the page share. Text from a recording only ever goes through D3's text()
// and attr(), never html(), so it cannot become markup.
/* global words */
/* exported page, emptied, addButton, addChoices, addTable, addStack, addSwatch, addShowButton,
   addSvg, addAxes, lengthScale, addLengthAxis, widthOf, colourOf, ranges */
"use strict";

const page = {
    all: [], // each recording's JSON, with its `label` and `view`
    now: null, // the one that is shown
    scales: null, // how figures are written, by unit
    kinds: null, // the label of each kind of time
    // change(scroll): the address has changed, and `scroll` says whether to go to its section.
    // show(place, about): the reader wants to see this place, which `about` may name in the address.
    events: d3.dispatch("change", "show"),
};

// Of anything that has start_ns and end_ns.
const ranges = {
    length: range => range.end_ns - range.start_ns,
    middle: range => (range.start_ns + range.end_ns) / 2,
    touch: (a, b) => a.start_ns < b.end_ns && b.start_ns < a.end_ns,
    clip: (a, b) => ({start_ns: Math.max(a.start_ns, b.start_ns), end_ns: Math.min(a.end_ns, b.end_ns)}),
};

const rootStyle = getComputedStyle(document.documentElement);

// One of style.css's, for a canvas.
function colourOf(name) {
    return rootStyle.getPropertyValue(`--${name}`);
}

function emptied(selector) {
    return d3.select(selector).text("");
}

function addButton(parent, text, act) {
    return parent.append("button").attr("type", "button").text(text).on("click", act);
}

// A button for each item, of which one is pressed.
function addChoices(parent, items, chosen, label, choose) {
    const buttons = parent.selectAll("button").data(items).enter().append("button");
    buttons.attr({type: "button", title: label, "aria-pressed": item => String(item === chosen)}).text(label)
        .on("click", choose);
}

// A column is {title, number, wide, text(row)}, or has fill(cell, row) in place of text. A wide one
// holds names or sentences: on a narrow screen, the table scrolls rather than squeeze it.
function addTable(parent, columns, rows) {
    const table = parent.append("div").attr("class", "scrolls").append("table");
    const head = table.append("thead").append("tr");
    for (const column of columns)
        head.append("th").attr("scope", "col").classed("number", Boolean(column.number)).text(column.title);
    const body = table.append("tbody");
    for (const row of rows) {
        const line = body.append("tr");
        for (const column of columns) {
            const cell = line.append("td").classed({number: Boolean(column.number), wide: Boolean(column.wide)});
            if (column.fill)
                column.fill(cell, row);
            else
                cell.text(column.text(row));
        }
    }
    return table;
}

// "leaf < caller < ...". The frames after the first `shown` are behind a button.
function addStack(parent, stack, shown = 6) {
    if (!stack)
        return;
    const code = parent.append("code").text(stack.slice(0, shown).join(" < "));
    if (stack.length <= shown)
        return;
    const more = addButton(parent, `${stack.length - shown} more`, () => {
        code.text(stack.join(" < ")).attr("tabindex", -1).node().focus();
        more.remove();
    }).attr("class", "link more");
}

function addSwatch(parent, kind, text = kind) {
    const entry = parent.append("span").attr("class", "entry");
    entry.append("span").attr("class", `swatch ${kind}`).style("background", `var(--${kind})`);
    entry.append("span").text(text);
}

// The time of a place, as a button that leads there.
function addShowButton(parent, place, about) {
    const text = words.instant(place.start_ns, ranges.length(place));
    addButton(parent, text, () => page.events.show(place, about)).attr("class", "link");
}

// Its view box lets it shrink to fit the paper.
function addSvg(parent, width, height) {
    return parent.append("svg").attr({viewBox: `0 0 ${width} ${height}`, width, height});
}

// Fits the axes' scales to the picture, and draws them as a grid. `title` is the horizontal one's.
function addAxes(svg, title, across, up) {
    const [left, right, top, bottom] = [54, svg.attr("width") - 22, 10, svg.attr("height") - 42];
    across.scale().range([left, right]);
    up.scale().range([bottom, top]);
    svg.append("g").attr({class: "axis", transform: `translate(0,${bottom})`})
        .call(across.tickSize(top - bottom, 0).tickPadding(8));
    svg.append("g").attr({class: "axis", transform: `translate(${left},0)`})
        .call(up.orient("left").tickSize(left - right, 0).tickPadding(6));
    svg.append("text").attr({x: (left + right) / 2, y: bottom + 38, "text-anchor": "middle"}).text(title);
}

// A logarithmic scale for a track, with room for all of `lengths` but those that are null or 0.
function lengthScale(lengths, height) {
    const [least = 1e6, most = 1e6] = d3.extent(lengths, ns => ns || null);
    const low = 10 ** Math.floor(Math.log10(Math.max(least / 1.5, most / 1e6)));
    return d3.scale.log().domain([low, Math.max(1.1 * most, 10 * low)]).range([height - 1, 6]).clamp(true);
}

// Draws its powers of ten to the left of a track.
function addLengthAxis(svg, y) {
    const powers = y.ticks().map(Math.round).filter(tick => /^10*$/.test(String(tick))).reverse();
    const each = Math.ceil(13 / (y(y.domain()[0]) - y(10 * y.domain()[0])));
    const ticks = powers.filter((tick, index) => index % each === 0);
    svg.append("g").attr("class", "axis lengths").call(d3.svg.axis().scale(y).orient("left").tickValues(ticks)
        .tickFormat(words.window).tickSize(-svg.attr("width"), 0).tickPadding(4));
}

// In a frame that is not shown yet, the page has no width at all.
function widthOf(parent) {
    return Math.max(parent.node().clientWidth, 240);
}
