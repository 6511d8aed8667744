// The flame graph, with its root at the top.

const FRAME_HEIGHT = 20;
const NARROWEST_FRAME = 2;
const LABEL_PADDING = 5;
const FRAME_KINDS = new Map([
  ["python", "Python"],
  ["library", "Python in libraries"],
  ["operation", "operation"],
  ["native", "native"],
  ["blocked", "blocked"],
  ["preempted", "preempted"],
]);

// As much of a text as fits, or nothing if that would be too little to read.
function fittingText(pen, whole, room) {
  const text = printable(whole);
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  for (let length = Math.floor((text.length * room) / width); length > 2; length--) {
    const start = `${text.slice(0, length)}…`;
    if (pen.measureText(start).width <= room) return start;
  }
  return "";
}

class FlameGraph {
  constructor(section, profile) {
    this.section = section;
    this.profile = profile;
    this.canvas = section.querySelector("canvas");
    this.scroller = section.querySelector(".scroller");
    this.resetButton = section.querySelector(".reset");
    this.searchBox = section.querySelector("[type=search]");
    this.nativeSwitch = section.querySelector(".native");

    // Without Python, the native frames are all that tells stacks apart.
    this.nativeSwitch.checked = profile.stacks.every((stack) => stack.frames.length < 2);
    this.nativeSwitch.parentNode.hidden = !profile.stacks.some((stack) => stack.native?.length);
    this.tree = new CallTree(profile, this.nativeSwitch.checked);
    this.focus = this.tree.root;
    this.search();
    this.listen();
  }

  listen() {
    // Watch the legend: it is as wide as the graph, and a new layout does not resize it.
    keepDrawn(this.section.querySelector(".legend"), () => this.layOut());
    addTooltip(this.canvas, (event) => this.describe(event));
    this.scroller.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("click", (event) => this.zoom(this.nodeAt(event) ?? this.focus));
    this.resetButton.addEventListener("click", () => this.zoom(this.tree.root));
    this.searchBox.addEventListener("input", () => this.search());
    this.nativeSwitch.addEventListener("change", () => {
      this.tree = new CallTree(this.profile, this.nativeSwitch.checked);
      this.focus = this.tree.counterpart(this.focus);
      this.search();
    });
    document.addEventListener("keydown", ({ key, target }) => {
      // In a search box that has text, Esc clears the text.
      const clearsText = target.type === "search" && target.value;
      if (key === "Escape" && !clearsText) this.zoom(this.tree.root);
    });
  }

  zoom(node) {
    this.focus = node;
    hideTooltip();
    this.layOut();
  }

  search() {
    const query = this.searchBox.value;
    this.found = query ? this.tree.search(query) : null;
    this.layOut();
  }

  note() {
    const share = (ns) => `${formatShare(ns, this.tree.root.ns)} of wall time`;
    const notes = [];
    if (this.focus.parent) notes.push(`Zoomed to ${share(this.focus.ns)}`);
    if (this.found?.ns) notes.push(`Matched ${share(this.found.ns)}`);
    else if (this.found) notes.push("No frame matches");
    return notes.join(" · ") || "Click a frame to zoom";
  }

  // Appends the boxes of a box's children to `row`.
  layOutChildren({ node, x }, scale, row) {
    const children = this.tree.childrenOf(node);
    for (const [index, child] of children.entries()) {
      const narrow = child.ns * scale < NARROWEST_FRAME;
      const shown = narrow ? this.tree.bundle(children.slice(index)) : child;
      const width = shown.ns * scale;
      if (width >= NARROWEST_FRAME / 2) row.push({ node: shown, x, width, isEnd: narrow });
      if (narrow) break;
      x += width;
    }
  }

  layOut() {
    this.fillRows();
    const width = this.canvas.clientWidth;
    this.canvas.parentNode.style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    if (this.canvas.clientWidth !== width) this.fillRows(); // a scroll bar came or went
    this.resetButton.hidden = !this.focus.parent;
    setNote(this.section, this.note());
    this.draw();
  }

  // Makes a box for each node that is wide enough to see.
  fillRows() {
    const width = this.canvas.clientWidth;
    const scale = width / (this.focus.ns || 1);
    this.rows = [];
    for (let node = this.focus.parent; node; node = node.parent) {
      this.rows.unshift([{ node, x: 0, width, isAncestor: true }]);
    }
    for (let row = [{ node: this.focus, x: 0, width }]; row.length;) {
      const below = [];
      for (const box of row) if (!box.isEnd) this.layOutChildren(box, scale, below);
      this.rows.push(row);
      row = below;
    }
  }

  draw() {
    const drawing = beginDrawing(this.canvas, 11.5);
    this.rows.forEach((row, index) => {
      const y = index * FRAME_HEIGHT - this.scroller.scrollTop;
      if (y <= -FRAME_HEIGHT || y >= drawing.height) return;
      for (const box of row) this.drawBox(drawing, box, y);
    });
  }

  drawBox(drawing, { node, x, width, isAncestor, isEnd }, y) {
    const { pen, fillWith } = drawing;
    // A bundle stands for all that is hidden in it.
    const matches = isEnd ? this.found?.leadsToMatch(node) : this.found?.matches(node);
    const faded = !matches && (isAncestor || (this.found && !this.found.leadsToMatch(node)));
    const left = Math.round(x);
    const drawnWidth = Math.max(Math.round(x + width) - left - 1, 1);

    pen.globalAlpha = faded ? 0.35 : 1;
    fillWith(matches ? "match" : node.frame.kind);
    if (drawnWidth < 4 * LABEL_PADDING) return pen.fillRect(left, y, drawnWidth, FRAME_HEIGHT - 1);
    pen.beginPath();
    pen.roundRect(left, y, drawnWidth, FRAME_HEIGHT - 1, 2.5);
    pen.fill();

    pen.globalAlpha = faded ? 0.65 : 1;
    const room = drawnWidth - 2 * LABEL_PADDING;
    this.drawLabel(drawing, node.frame, left + LABEL_PADDING, y + FRAME_HEIGHT / 2, room);
  }

  drawLabel({ pen, fillWith }, { label, place }, x, y, room) {
    // Neighbours share their namespace, so it is the first thing to go.
    const fits = pen.measureText(label.slice(0, LONGEST_TEXT)).width <= room;
    const text = fittingText(pen, fits ? label : label.replace(/^(\w+::)+/, ""), room);
    fillWith("ink");
    pen.fillText(text, x, y);
    if (!place || text !== label) return;
    const used = pen.measureText(text).width + LABEL_PADDING;
    pen.globalAlpha *= 0.7;
    pen.fillText(fittingText(pen, place, room - used), x + used, y);
  }

  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FRAME_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  describe(event) {
    const node = this.nodeAt(event);
    this.canvas.style.cursor = node ? "pointer" : "";
    if (!node) return null;
    const share = formatShare(node.ns, this.tree.root.ns);
    const facts = [`${share} of wall time`, formatTime(node.ns), FRAME_KINDS.get(node.frame.kind)];
    return [node.frame.name, facts.filter(Boolean).join(" · ")];
  }
}

function showFlameGraph(profile) {
  const section = document.querySelector("#flame");
  if (!profile.stacks.length) return showEmpty(section, "No stacks were sampled.");
  const items = [...FRAME_KINDS].map(([kind, label]) => legendItem(kind, label));
  section.querySelector(".legend").append(...items);
  new FlameGraph(section, profile);
}
