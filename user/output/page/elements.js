// The small pieces that sections are made of. Strings enter the page only as text nodes.

const tooltip = document.querySelector("#tooltip");

// element("p.quiet", "text", child) leaves out children that are undefined or false.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children) {
    if (child) made.append(child instanceof Node ? child : printable(child));
  }
  return made;
}

// A colour is the name of a variable in colors.css.
function filled(color, made) {
  made.style.background = `var(--${color})`;
  return made;
}

function swatch(color) {
  return filled(color, element("span.swatch"));
}

function legendItem(color, label, value) {
  return element("li.inline", swatch(color), label, value && element("b", value));
}

// A name whose first `cut` characters are quiet, and are clipped first.
function pathElement(name, cut) {
  const start = element("span.quiet", name.slice(0, cut));
  return element("code.path", start, element("span", name.slice(cut)));
}

// A file of an installed package is shown from the package's name on.
function lineElement(line) {
  const shown = line.replace(/^.*\/(site|dist)-packages\//, "");
  return pathElement(shown, shown.lastIndexOf("/") + 1);
}

function setNote(section, text) {
  section.querySelector(".note").textContent = text;
}

function showEmpty(section, text) {
  section.querySelector(".controls")?.remove();
  section.querySelector(".content").replaceChildren(element("p.quiet", text));
}

function placeTooltip({ clientX, clientY }) {
  const gap = 14;
  const right = document.documentElement.clientWidth - tooltip.offsetWidth - gap;
  const below = clientY + gap + tooltip.offsetHeight < innerHeight;
  const top = below ? clientY + gap : clientY - gap - tooltip.offsetHeight;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + gap, right))}px`;
  tooltip.style.top = `${Math.max(0, top)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}

// linesAt(event) gives the lines to show for the pointer's place, if any.
function addTooltip(target, linesAt) {
  const show = (event) => {
    const lines = (linesAt(event) ?? []).filter(Boolean);
    tooltip.replaceChildren(...lines.map((line) => element("div", line)));
    tooltip.hidden = !lines.length;
    placeTooltip(event);
  };
  target.addEventListener("pointerdown", show);
  target.addEventListener("pointermove", show);
  target.addEventListener("pointerleave", hideTooltip);
}

// Each part has a color, a label and its time in ns.
function stackedBar(parts, { labelled = false } = {}) {
  const total = sum(parts, (part) => part.ns);
  const segments = parts.map(({ color, label, ns }) => {
    const segment = filled(color, element("span", labelled && element("span", label)));
    segment.style.width = `${(100 * ns) / total}%`;
    addTooltip(segment, () => [label, `${formatShare(ns, total)} · ${formatTime(ns)}`]);
    return segment;
  });
  return element(labelled ? "div.bar.labelled" : "div.bar", ...segments);
}
