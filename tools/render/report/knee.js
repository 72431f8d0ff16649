// CPU time against load, where the cost of a unit of load jumps.
/* global page, words, emptied, addAxes, addSvg, addTable, widthOf */
/* exported knee */
"use strict";

const knee = (() => {
    const HEIGHT = 260;

    function drawChart(parent) {
        const {load: {name, points}, knee: found} = page.now;
        const width = widthOf(parent);
        const x = d3.scale.linear().domain([0, d3.max(points, point => point.load)]).nice();
        const y = d3.scale.linear().domain([0, d3.max(points, point => point.cpu)]).nice(5);
        const svg = addSvg(parent, width, HEIGHT).attr({role: "img", "aria-label": `CPU time against ${name}`});
        addAxes(svg, name, d3.svg.axis().scale(x).ticks(width / 120).tickFormat(words.number),
            d3.svg.axis().scale(y).ticks(5).tickFormat(cpu => `${cpu}%`));
        svg.append("rect").attr({
            class: "band", x: x(found.load_low), width: x(found.load_high) - x(found.load_low),
            y: y.range()[1], height: y.range()[0] - y.range()[1],
        });
        // The line is drawn as far as it lies inside the chart.
        const {cpu_at_zero: atZero, cpu_per_load: slope} = found;
        const ends = slope === 0 ? x.domain()
            : y.domain().map(cpu => Math.min(Math.max((cpu - atZero) / slope, 0), x.domain()[1]));
        const trend = ends.map(load => [x(load), y(atZero + slope * load)]);
        svg.append("path").attr({class: "line", "stroke-dasharray": "5 4", d: d3.svg.line()(trend)});
        svg.append("g").style("color", "var(--line-1)").selectAll("circle").data(points).enter().append("circle")
            .attr({class: "symbol", r: 3, cx: point => x(point.load), cy: point => y(point.cpu)});
    }

    return {
        any: () => page.now.load !== null,

        draw() {
            const parent = emptied("#load-table");
            const grew = page.now.knee.grew;
            if (grew)
                addTable(parent, [
                    {title: "Extra CPU", number: true, text: site => words.duration(site.ns)},
                    {title: "In", fill: (cell, site) => cell.append("code").text(site.symbol)},
                ], grew.symbols.slice(0, 5));
            drawChart(emptied("#load-chart"));
        },

        resize: () => drawChart(emptied("#load-chart")),
    };
})();
