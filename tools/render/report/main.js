// Reads the data, and draws the chosen recording's sections.
/* global page, emptied, addChoices, verdict, spikes, knee, curves, timeline, flames, details, evidence */
"use strict";

(() => {
    // By the id of their element. The flame graphs come before the timeline, which tells them its
    // selection as it is drawn.
    const sections = {verdict, spikes, load: knee, utilization: curves, flames, timeline, details, evidence};

    function open(recording) {
        page.now = recording;
        for (const [id, section] of Object.entries(sections)) {
            d3.selectAll(`#${id}, nav [href="#${id}"]`).property("hidden", !section.any());
            if (section.any())
                section.draw();
        }
    }

    function setTheme(dark) {
        document.documentElement.classList.toggle("dark", dark);
        d3.select("#theme").attr("aria-pressed", String(dark)).on("click", () => setTheme(!dark));
    }

    const preference = window.matchMedia("(prefers-color-scheme: dark)");
    preference.addEventListener("change", () => setTheme(preference.matches));
    setTheme(preference.matches);

    ({recordings: page.all, scales: page.scales, kinds: page.kinds} = JSON.parse(d3.select("#data").text()));
    d3.select("#page").property("hidden", false);
    if (page.all.length > 1)
        addChoices(emptied("#recordings"), page.all, page.all[0], recording => recording.label, open);
    open(page.all[0]);

    let width = document.body.clientWidth;
    window.addEventListener("resize", () => {
        if (width !== document.body.clientWidth)
            Object.values(sections).filter(section => section.resize && section.any())
                .forEach(section => section.resize());
        width = document.body.clientWidth;
    });
})();
