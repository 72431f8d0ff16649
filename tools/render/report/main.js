// Reads the data, and keeps the sections showing what the address asks for.
/* global page, address, unpack, emptied, addChoices, comparison, verdict, spikes, knee, curves, explorer,
   details, evidence */
"use strict";

(() => {
    // By the id of their element. Each has any(), and draw() for a new recording. It may have
    // update() for a new address, and resize().
    const sections = {
        comparison, verdict, spikes, timeline: explorer, load: knee, utilization: curves, details, evidence,
    };
    const tell = action => Object.values(sections).filter(section => section[action] && section.any())
        .forEach(section => section[action]());

    function open(recording) {
        page.now = recording;
        if (page.all.length > 1)
            addChoices(emptied("#recordings"), page.all, recording, one => one.label, one => {
                address.open(page.all.indexOf(one) + 1);
                d3.select("#recordings [aria-pressed=true]").node().focus();
            });
        for (const [id, section] of Object.entries(sections))
            d3.selectAll(`#${id}, nav [href="#at=${id}"]`).property("hidden", !section.any());
        tell("draw");
    }

    function follow(scroll) {
        const recording = address.item("file", page.all) || page.all[0];
        if (recording !== page.now)
            open(recording);
        tell("update");
        if (scroll && Object.keys(sections).includes(address.get("at")))
            document.getElementById(address.get("at")).scrollIntoView();
    }

    function setTheme(dark) {
        document.documentElement.classList.toggle("dark", dark);
        d3.select("#theme").attr("aria-pressed", String(dark)).on("click", () => setTheme(!dark));
    }

    const preference = window.matchMedia("(prefers-color-scheme: dark)");
    preference.addEventListener("change", () => setTheme(preference.matches));
    setTheme(preference.matches);

    ({recordings: page.all, scales: page.scales, kinds: page.kinds} = JSON.parse(d3.select("#data").text()));
    page.all.forEach(unpack);
    d3.select("#page").property("hidden", false);
    page.events.on("change", follow);
    follow(true);

    // A link to a section keeps the rest of the view.
    document.addEventListener("click", event => {
        if (!event.target.matches("a[href^='#at=']"))
            return;
        event.preventDefault();
        address.go({at: event.target.hash.slice("#at=".length)});
        d3.select(`#${address.get("at")}`).attr("tabindex", -1).node().focus({preventScroll: true});
    });

    let width = document.body.clientWidth;
    window.addEventListener("resize", () => {
        if (width !== document.body.clientWidth)
            tell("resize");
        width = document.body.clientWidth;
    });
})();
