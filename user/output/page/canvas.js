// What the step chart and the flame graph share. They use canvases, since tens of thousands of
// elements would be slow.

// Clears a canvas and gives it the screen's resolution. Drawing is in CSS pixels.
function beginDrawing(canvas, fontSize) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);

  const style = getComputedStyle(canvas);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${fontSize}px ${style.fontFamily}`;
  pen.textBaseline = "middle";

  const colors = new Map();
  const fillWith = (color) => {
    if (!colors.has(color)) colors.set(color, style.getPropertyValue(`--${color}`));
    pen.fillStyle = colors.get(color);
  };
  return { pen, fillWith, width, height };
}

// Calls draw() before the first paint, and whenever the size or the colours change.
function keepDrawn(target, draw) {
  new ResizeObserver(() => draw()).observe(target);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw());
}
