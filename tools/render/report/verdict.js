// The first screen: lays out the title and the blocks of the view.
/* global page, emptied, addButton, explorer */
/* exported verdict */
"use strict";

const verdict = (() => {
    const CARDS = {finding: "finding", change: "changes", nothing: "finding none", unknown: "finding unknown"};

    function addPlace(parent, place) {
        const number = page.now.view.verdict.filter(block => block.place).findIndex(block => block.place === place) + 1;
        addButton(parent.append("p").attr("class", "screen"), place.label,
            () => page.events.show(place, `finding.${number}`));
    }

    function drawBlock(parent, {role, lead = "", heading, lines, place, more}) {
        const block = role in CARDS ? parent.append("article").attr("class", CARDS[role])
            : parent.append("div").attr("class", role);
        if (heading)
            block.append("h3").text(lead + heading);
        lines.forEach((text, index) => {
            const line = block.append("p");
            if (!heading && !index && lead)
                line.append("strong").text(lead);
            (more ? line.append("a").attr("href", "#at=evidence") : line.append("span")).text(text);
        });
        if (place && explorer.any())
            addPlace(block, place);
    }

    return {
        any: () => true,

        draw() {
            const {title, subject, verdict: blocks} = page.now.view;
            document.title = `${title}: stallscope report`;
            d3.select("h1").text(title);
            d3.select("#subject").text(subject.join(" · "));
            d3.select("#verdict h2").text(page.all.length > 1 ? `Verdict on ${page.now.label}` : "Verdict");
            const parent = emptied("#findings");
            blocks.forEach(block => drawBlock(parent, block));
        },
    };
})();
