// A spike's path: a track for each thread that held it up, with the wake-ups between them, and a table.
// tools/render/spike_outline.h has the format.
/* global choice, ranges, words, addTable, addSwatch */
/* exported path */
"use strict";

const path = (() => {
    const HEIGHT = 22;
    const CHARACTER_WIDTH = 6.7;
    // Each state's colour, and its words.
    const STATES = {
        running: ["working", "running"],
        runnable: ["runqueue", "waiting for a CPU"],
        asleep: ["blocked", "asleep"],
        frozen: ["frozen", "frozen"],
    };
    const stateOf = state => STATES[state] || ["unknown", "unknown"];
    const doing = ({state, on}) => on ? `${stateOf(state)[1]}: ${on}` : stateOf(state)[1];
    const placed = (spike, [row, offset, ns]) =>
        ({row, start_ns: spike.start_ns + offset, end_ns: spike.start_ns + offset + ns});

    function stepsOf(spike) {
        return spike.steps.map(step => {
            const part = spike.parts[step[4]] || {state: step[3]};
            const text = doing(part) + (part.where ? ` in ${part.where}` : "");
            return {...placed(spike, step), colour: stateOf(part.state)[0], text};
        });
    }

    function waitsOf(spike) {
        return spike.waits.map(wait => ({
            ...placed(spike, wait), waker: wait[3], woken: wait[4] === 1,
            text: `waiting${wait[5] ? ` in ${wait[5]}` : ""} for ${words.thread(spike.rows[wait[3]])}`,
        }));
    }

    function drawSteps(svg, steps, x) {
        for (const step of steps) {
            const from = x(step.start_ns), width = Math.max(1, x(step.end_ns) - from);
            const group = svg.append("g").attr("class", `step ${step.colour}`);
            group.append("rect").attr({x: from, y: 2, width, height: HEIGHT - 4, fill: `var(--${step.colour})`});
            group.append("text").attr({x: from + 4, y: HEIGHT / 2, dy: "0.35em"})
                .text(words.cut(step.text, (width - 8) / CHARACTER_WIDTH));
        }
    }

    // An arrow reaches from the waker's row into this one.
    function drawWaits(svg, waits, x, view) {
        const middle = HEIGHT / 2;
        for (const wait of waits) {
            const from = x(wait.start_ns), to = x(wait.end_ns), group = svg.append("g").attr("class", "wait");
            group.append("path").attr("d", `M${from},${HEIGHT - 4}H${to}`);
            if (to - from > 100)
                group.append("text").attr({x: from + 4, y: middle + 2})
                    .text(words.cut(wait.text, (to - from - 12) / CHARACTER_WIDTH));
            const away = (wait.waker - wait.row) * HEIGHT, back = 7 * Math.sign(away);
            if (wait.woken && away && wait.end_ns <= view.end_ns)
                svg.append("path").attr({
                    class: "wake", d: `M${to},${middle + away}V${middle}l-3.5,${back}h7l-3.5,${-back}`,
                });
        }
    }

    function trackOf(spike, row, index) {
        const [steps, waits] = [stepsOf(spike), waitsOf(spike)].map(list => list.filter(one => one.row === index));
        const severalProcesses = spike.rows.some(other => other.pid !== null && other.pid !== row.pid);
        return {
            label: words.thread(row) + (severalProcesses && row.pid !== row.tid ? ` of ${row.pid}` : ""),
            height: HEIGHT,
            role: "of-path",
            ofPath: true,
            thread: row.id,
            decorate(svg, x) {
                const view = choice.view(), across = x.copy().clamp(true);
                drawSteps(svg, steps.filter(step => ranges.touch(step, view)), across);
                drawWaits(svg, waits.filter(wait => ranges.touch(wait, view)), across, view);
            },
            describe(range) {
                const [longest] = [...steps, ...waits].filter(one => ranges.touch(one, range))
                    .sort((a, b) => ranges.length(b) - ranges.length(a));
                return longest ? `${words.duration(ranges.length(longest))} ${longest.text}` : "not on the path";
            },
        };
    }

    const coloursOf = spike => spike.steps.map(step => stateOf(step[3]));

    return {
        stateOf,
        coloursOf,

        tracks() {
            const spike = choice.spike();
            return !spike ? [] : [
                {label: "the spike's path", height: 16, role: "heading of-path", ofPath: true},
                ...spike.rows.map((row, index) => trackOf(spike, row, index)),
            ];
        },

        colours: () => choice.spike() ? coloursOf(choice.spike()) : [],

        notes() {
            const spike = choice.spike();
            return !spike ? [] : [
                ...spike.waits.length ? ["Dashes are a wait for another thread, and an arrow is its wake-up."] : [],
                ...spike.rounded ? ["The path has too many steps, so each slice shows the one in its middle."] : [],
            ];
        },

        drawParts(parent, {parts, rows}) {
            addTable(parent, [
                {title: "Time", number: true, text: part => words.duration(part.ns)},
                {title: "Thread", text: part => words.thread(rows[part.row])},
                {title: "Was", fill: (cell, part) => addSwatch(cell, stateOf(part.state)[0], doing(part))},
                {title: "In", wide: true, fill: (cell, part) => cell.append("code").text(part.where)},
            ], parts);
        },
    };
})();
