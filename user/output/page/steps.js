// A dot for each step, and the table of their groups.

const GROUP_COLORS = 7;
const PLOT_MARGIN = { left: 52, right: 8, top: 8, bottom: 22 };
const TIME_LABEL_WIDTH = 50;
const POINTER_REACH = 24;

// When the longest step takes this many times a group's median, a linear axis flattens that group.
const LOGARITHMIC_RATIO = 20;

// The smallest of 1, 2, 5, 10, 20... that is at least `ns`.
function roundTime(ns) {
  const power = 10 ** Math.floor(Math.log10(Math.max(ns, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= ns) ?? 10);
}

// An axis has `ticks`, and place(ns), which runs from 0 to 1.
function linearAxis(highest, spacing) {
  const ticks = Array.from({ length: Math.floor(highest / spacing) + 1 }, (_, i) => i * spacing);
  return { ticks, place: (ns) => ns / (highest || 1) };
}

function logarithmicAxis(lowest, highest) {
  const log = (ns) => Math.log10(Math.max(ns, 1));
  const [bottom, top] = [Math.floor(log(lowest)), log(highest) + 0.1];
  const ticks = Array.from({ length: Math.floor(top) - bottom + 1 }, (_, i) => 10 ** (bottom + i));
  return { ticks, place: (ns) => (log(ns) - bottom) / (top - bottom), logarithmic: true };
}

function durationAxis(steps, groups) {
  const highest = steps.reduce((most, step) => Math.max(most, step.duration_ns), 0);
  const lowest = steps.reduce((least, step) => Math.min(least, step.duration_ns), highest);
  if (groups.some((group) => highest > group.p50_ns * LOGARITHMIC_RATIO)) {
    return logarithmicAxis(lowest, highest);
  }
  const spacing = roundTime(highest / 5);
  return linearAxis(Math.ceil(highest / spacing) * spacing, spacing);
}

class StepChart {
  constructor(canvas, profile, groups) {
    this.canvas = canvas;
    this.groups = groups;
    // Rare colours are drawn last and larger, so that the others do not cover them.
    const counts = {};
    for (const { color, count } of groups) counts[color] = (counts[color] ?? 0) + count;
    this.crowd = (step) => counts[groups[step.group].color];
    this.steps = [...profile.step_times].sort((a, b) => this.crowd(b) - this.crowd(a));
    this.end = this.steps.reduce((end, step) => Math.max(end, step.start_ns), profile.duration_ns);
    this.durations = durationAxis(this.steps, groups);
    this.dots = [];
    keepDrawn(canvas, () => this.draw());
    addTooltip(canvas, (event) => this.describe(event));
  }

  draw() {
    const drawing = beginDrawing(this.canvas, 11);
    const { left, right, top, bottom } = PLOT_MARGIN;
    const [width, height] = [drawing.width - left - right, drawing.height - top - bottom];
    const times = linearAxis(this.end, roundTime((this.end * TIME_LABEL_WIDTH) / width));
    const x = (ns) => left + width * times.place(ns);
    const y = (ns) => top + height * (1 - this.durations.place(ns));

    this.dots = this.steps.map((step) => ({ step, x: x(step.start_ns), y: y(step.duration_ns) }));
    this.drawDurationAxis(drawing, y);
    this.drawTimeAxis(drawing, times, x);
    this.drawDots(drawing);
  }

  drawDurationAxis({ pen, fillWith, width }, y) {
    pen.textAlign = "right";
    for (const tick of this.durations.ticks) {
      fillWith("rule");
      pen.fillRect(PLOT_MARGIN.left, Math.round(y(tick)), width, 1);
      fillWith("muted");
      pen.fillText(tick ? formatTick(tick) : "0", PLOT_MARGIN.left - 8, y(tick));
    }
  }

  drawTimeAxis({ pen, fillWith, width, height }, times, x) {
    pen.textAlign = "center";
    fillWith("muted");
    for (const tick of times.ticks) {
      const label = formatTick(tick);
      pen.fillText(label, Math.min(x(tick), width - pen.measureText(label).width / 2), height - 7);
    }
  }

  drawDots({ pen, fillWith }) {
    pen.globalAlpha = 0.8;
    for (const { step, x, y } of this.dots) {
      fillWith(this.groups[step.group].color);
      pen.beginPath();
      pen.arc(x, y, this.crowd(step) > 300 ? 1.5 : 3, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  describe({ offsetX, offsetY }) {
    let [step, reach] = [null, POINTER_REACH];
    for (const dot of this.dots) {
      const distance = Math.hypot(dot.x - offsetX, dot.y - offsetY);
      if (distance <= reach) [step, reach] = [dot.step, distance];
    }
    if (!step) return null;
    const { name, shapes } = this.groups[step.group];
    return [`${formatTime(step.duration_ns)}, at ${formatTime(step.start_ns)}`, name, shapes];
  }
}

// The groups that took the most time get the colours.
function coloredGroups(profile) {
  const groups = profile.steps.map((group) => ({ ...group, ns: group.count * group.mean_ns }));
  const byTime = [...groups].sort((a, b) => b.ns - a.ns);
  byTime.forEach((group, i) => (group.color = `group-${i < GROUP_COLORS ? i : "rest"}`));
  return { groups, byTime };
}

function groupElement({ color, name, shapes }) {
  const title = element("div.inline", swatch(color), element("span.clipped", name));
  return element("div", title, shapes && element("div.clipped.quiet", element("code", shapes)));
}

function showSteps(profile) {
  const section = document.querySelector("#steps");
  if (!profile.steps.length) return showEmpty(section, "No steps were found.");

  const { groups, byTime } = coloredGroups(profile);
  const columns = [
    { title: "Group", value: (row) => `${row.name} ${row.shapes ?? ""}`, cell: groupElement },
    {
      title: "Steps",
      value: (row) => row.count,
      cell: (row) => GROUPED.format(row.count),
      number: true,
      width: 62,
    },
    timeColumn("Mean", (row) => row.mean_ns),
    timeColumn("p50", (row) => row.p50_ns),
    timeColumn("p99", (row) => row.p99_ns),
    timeColumn("Max", (row) => row.max_ns),
  ];
  new Table(section.querySelector(".groups"), columns, 3).show(byTime);

  const steps = sum(groups, (group) => group.count);
  const notes = [formatCount(steps, "step")];
  const drawn = profile.step_times.length;
  if (drawn) {
    const chart = new StepChart(section.querySelector("canvas"), profile, groups);
    if (drawn < steps) notes.push(`${GROUPED.format(drawn)} of them drawn`);
    if (chart.durations.logarithmic) notes.push("on a logarithmic scale");
  } else {
    section.querySelector(".plot").remove();
  }
  setNote(section, notes.join(", "));
}
