// What `compare` says of the first recording and a later one: the one that is shown, or the second.
/* global page, emptied, addTable */
/* exported comparison */
"use strict";

const comparison = (() => {
    function drawTable(parent, {heading, first_column: first, has_blocks: hasBlocks, rows, more}, labels) {
        const figure = (title, key) => ({title, number: true, text: row => row[key]});
        const block = parent.append("div");
        block.append("h3").text(heading);
        addTable(block, [
            {title: first, text: row => row.title},
            figure(labels[0], "before"),
            figure(labels[1], "after"),
            ...hasBlocks ? [{
                title: "typical block", number: true, text: row => `${row.block_before} → ${row.block_after}`,
            }] : [],
            {title: "change", fill: (cell, row) => cell.attr("class", row.change).text(row.words)},
            ...rows.some(row => row.symbol) ? [{title: "", fill: (cell, row) => cell.append("code").text(row.symbol)}]
                : [],
        ], rows).attr("class", "tight");
        if (more)
            block.append("p").attr("class", "faint").text(`And ${more} more, which compare --format json lists.`);
    }

    return {
        any: () => page.all.length > 1,

        draw() {
            const later = page.now === page.all[0] ? page.all[1] : page.now, view = later.comparison;
            const labels = [page.all[0].label, later.label];
            d3.select("#comparison h2").text(`${labels[1]}, compared with ${labels[0]}`);
            const parent = emptied("#differences");
            const card = parent.append("article").attr("class", `changes ${view ? view.change : "unknown"}`);
            card.append("h3").text(view ? view.verdict : "Cannot tell: one of them has no times, and so no rates.");
            if (!view)
                return;
            for (const text of [...view.warnings.map(warning => `Warning: ${warning}`), view.advice].filter(Boolean))
                card.append("p").text(text);
            const sides = parent.append("div").attr("class", "pair");
            for (const [lead, [line]] of [["Before: ", view.before], ["After: ", view.after]]) {
                const side = sides.append("p");
                side.append("strong").text(lead);
                side.append("span").text(line);
            }
            const tables = parent.append("div").attr("class", "abreast");
            view.tables.forEach(table => drawTable(tables, table, labels));
            parent.append("p").attr("class", "faint").text(view.method);
        },
    };
})();
