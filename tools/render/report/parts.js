// What the sections of the page share. Text from a recording only ever goes through D3's text()
// and attr(), never html(), so it cannot become markup.
/* global words */
/* exported page, emptied, addButton, addChoices, addTable, addStack, addSwatch, addShowButton,
   addSvg, addAxes, widthOf */
"use strict";

const page = {
    all: [], // each recording's JSON, with its `label` and `view`
    now: null, // the one that is shown
    scales: null, // how figures are written, by unit
    kinds: null, // the label of each kind of time
    // range({start_ns, end_ns}): the selection has changed.
    // show({start_ns, end_ns, kind, stack, title}): the reader wants to see this place.
    events: d3.dispatch("range", "show"),
};

function emptied(selector) {
    return d3.select(selector).text("");
}

function addButton(parent, text, act) {
    return parent.append("button").attr("type", "button").text(text).on("click", act);
}

// A button for each item, of which one is pressed.
function addChoices(parent, items, chosen, label, choose) {
    const buttons = parent.selectAll("button").data(items).enter().append("button");
    const press = item => buttons.attr("aria-pressed", other => String(other === item));
    buttons.attr("type", "button").text(label).on("click", item => {
        press(item);
        choose(item);
    });
    press(chosen);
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
function addShowButton(parent, place) {
    const text = words.instant(place.start_ns, place.end_ns - place.start_ns);
    addButton(parent, text, () => page.events.show(place)).attr("class", "link");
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

// In a frame that is not shown yet, the page has no width at all.
function widthOf(parent) {
    return Math.max(parent.node().clientWidth, 240);
}
