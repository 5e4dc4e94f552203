"use strict";
// Every place is a share of its axis, from 0 to 1. A spread is a covariance [xx, xy, yy].
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const INK = "#1f2328", FAINT_INK = "#59636e";
const STEP_MS = 1000, MOVE_MS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 400;
const last = data.frames.length - 1;
const paints = data.paints.map((text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0)));
const channels = data.colours.map((hex) => [1, 3, 5].map((i) => parseInt(hex.substr(i, 2), 16)));
const shade = (j, share) => `rgb(${channels[j].map((channel) => channel * share)})`;
let current = 0, timer = null, motion = null;

function mix(from, to, share) {
  if (to === null) return null;
  return Array.isArray(to) ? to.map((x, i) => mix(from[i], x, share)) : from + (to - from) * share;
}

// Clears a canvas, draws its axes, and gives the tools to draw inside them.
function chart(canvas, [xTicks, yTicks]) {
  const { clientWidth, clientHeight } = canvas, pen = canvas.getContext("2d");
  canvas.width = clientWidth * devicePixelRatio;
  canvas.height = clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  const textWidth = (text) => pen.measureText(text).width;
  const left = 10 + Math.max(0, ...yTicks.map(([, text]) => textWidth(text))), top = 8;
  // In a notebook, the page may run before it has any size.
  const width = Math.max(clientWidth - left - 8, 2), height = Math.max(clientHeight - top - 22, 2);
  const at = ([x, y]) => [left + x * width, top + (1 - y) * height];
  const line = (places, colour, thickness) => {
    pen.beginPath();
    places.forEach((place) => pen.lineTo(...at(place)));
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness }).stroke();
  };
  const dot = (place, radius, fill, edge, thickness = 1) => {
    pen.beginPath();
    pen.arc(...at(place), radius, 0, 2 * Math.PI);
    if (fill) Object.assign(pen, { fillStyle: fill }).fill();
    if (edge) Object.assign(pen, { strokeStyle: edge, lineWidth: thickness }).stroke();
  };
  line([[0, 1], [0, 0], [1, 0]], FAINT_INK, 1);
  Object.assign(pen, { fillStyle: FAINT_INK, textBaseline: "middle", textAlign: "right" });
  for (const [y, text] of yTicks) {
    line([[0, y], [-4 / width, y]], FAINT_INK, 1);
    pen.fillText(text, left - 7, at([0, y])[1]);
  }
  pen.textAlign = "center";
  let free = 0;
  for (const [x, text] of xTicks) {
    const middle = at([x, 0])[0], half = textWidth(text) / 2;
    line([[x, 0], [x, -4 / height]], FAINT_INK, 1);
    if (middle - half < free || middle + half > clientWidth) continue;
    pen.fillText(text, middle, top + height + 14);
    free = middle + half + 8;
  }
  return { pen, at, line, dot, box: [left, top, width, height] };
}

// For each cluster, a function of a place that is greatest where a row would join that cluster.
function scorers({ centres, spreads, weights }) {
  const aspect = data.flat ? 0 : (data.extent[1] / data.extent[0]) ** 2;
  return centres.map(([cx, cy], j) => {
    if (!spreads) return (x, y) => -((x - cx) ** 2 + aspect * (y - cy) ** 2);
    const [xx, xy, yy] = spreads[j], volume = xx * yy - xy * xy;
    const peak = Math.log(weights[j]) - Math.log(volume) / 2;
    return (x, y) => {
      const u = x - cx, v = data.flat ? 0 : y - cy;
      return peak - (yy * u * u - 2 * xy * u * v + xx * v * v) / (2 * volume);
    };
  });
}

function drawRegions({ pen, box }, model) {
  const scores = scorers(model), cell = Math.max(1.5, Math.sqrt(scores.length) / 2);
  const width = Math.ceil(box[2] / cell), height = data.flat ? 1 : Math.ceil(box[3] / cell);
  const image = new ImageData(width, height);
  const tints = channels.map((rgb) => [...rgb, 33]);
  for (let i = 0; i < width * height; i++) {
    const x = ((i % width) + 0.5) / width, y = 1 - (Math.floor(i / width) + 0.5) / height;
    let best = 0, highest = -Infinity;
    for (let j = 0; j < scores.length; j++) {
      const score = scores[j](x, y);
      if (score > highest) { best = j; highest = score; }
    }
    image.data.set(tints[best], 4 * i);
  }
  const layer = Object.assign(document.createElement("canvas"), { width, height });
  layer.getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(layer, ...box);
}

function drawRows({ pen, line, dot, box }, frame) {
  const paint = paints[frame.paints], radius = data.radius * Math.min(1, 0.4 + box[2] / 1000);
  const colourOf = (i) => `rgb(${paint.subarray(3 * i, 3 * i + 3)})`;
  pen.globalAlpha = 0.85;
  data.points.forEach(([x, y], i) => {
    const colour = colourOf(i);
    if (x !== null && y !== null) dot([x, y], radius, colour);
    else if (x !== null) line([[x, 0], [x, 0.025]], colour, 1);
    else if (y !== null) line([[0, y], [0.025, y]], colour, 1);
  });
  pen.globalAlpha = 1;
  for (const i of frame.changed) {
    if (!data.points[i].includes(null)) dot(data.points[i], radius + 1.2, colourOf(i), INK);
  }
}

function drawEllipses({ line }, { centres, spreads }) {
  spreads.forEach(([xx, xy, yy], j) => {
    const a = Math.sqrt(xx), b = xy / (a || 1), c = Math.sqrt(Math.max(yy - b * b, 0));
    const outline = Array.from({ length: 73 }, (_, i) => {
      const [u, v] = [Math.cos, Math.sin].map((f) => data.ellipseRadius * f((i * Math.PI) / 36));
      return [centres[j][0] + a * u, centres[j][1] + b * u + c * v];
    });
    line(outline, shade(j, 0.8), 2);
  });
}

function drawCurves({ pen, line }, model) {
  const baseline = model.centres[0][1];
  const scale = 1 / (Math.sqrt(2 * Math.PI) * data.extent[0] * data.extent[1]);
  const xs = Array.from({ length: 401 }, (_, i) => i / 400), total = xs.map(() => baseline);
  scorers(model).forEach((score, j) => {
    const heights = xs.map((x) => scale * Math.exp(score(x, 0)));
    heights.forEach((height, i) => (total[i] += height));
    const curve = xs.map((x, i) => [x, baseline + heights[i]]), least = Math.max(...heights) / 1000;
    line(curve.filter((_, i) => heights[i] > least), shade(j, 0.8), 2);
  });
  pen.setLineDash([5, 4]);
  line(xs.map((x, i) => [x, total[i]]), INK, 1.2);
  pen.setLineDash([]);
}

function drawCentres({ pen, at, line, dot, box }, centres) {
  const radius = !data.numbered ? 3 : centres.length <= 10 ? 10 : box[2] < 400 ? 7 : 9;
  centres.forEach((centre, j) => {
    const trail = [...data.frames.slice(0, current).map((frame) => frame.centres[j]), centre];
    line(trail, shade(j, 0.6), 1.6);
    dot(trail[0], 2.5, shade(j, 0.6));
  });
  pen.font = `600 ${radius + 2}px system-ui, sans-serif`;
  centres.forEach((centre, j) => {
    dot(centre, radius, "#fff", data.colours[j], radius / 4);
    if (data.numbered) Object.assign(pen, { fillStyle: INK }).fillText(j, ...at(centre));
  });
}

function draw(model = data.frames[current]) {
  const frame = data.frames[current], plot = chart(element("plot"), data.ticks);
  plot.pen.beginPath();
  plot.pen.rect(...plot.box);
  plot.pen.clip();
  if (data.regions) drawRegions(plot, model);
  drawRows(plot, frame);
  if (model.spreads) (data.flat ? drawCurves : drawEllipses)(plot, model);
  drawCentres(plot, model.centres);

  const curve = chart(element("curve"), data.curveTicks);
  curve.line(data.curve, "#c8d1da", 2);
  curve.line([...data.curve.filter(([x]) => x < frame.onCurve[0]), frame.onCurve], INK, 2);
  curve.dot(frame.onCurve, 4.5, INK);
}

function show(index) {
  const from = data.frames[current], target = Math.max(0, Math.min(last, index));
  const glide = MOVE_MS && Math.abs(target - current) === 1, began = performance.now();
  current = target;
  const frame = data.frames[current];
  element("slider").value = current;
  element("slider").setAttribute("aria-valuetext", frame.title);
  element("step").textContent = frame.title;
  element("sentence").textContent = frame.sentence;
  element("objective").textContent = frame.objective;
  cancelAnimationFrame(motion);
  (function move() {
    const time = glide ? (performance.now() - began) / MOVE_MS : 1;
    if (time >= 1) return draw();
    const share = time * time * (3 - 2 * time);
    const between = (key) => [key, mix(from[key], frame[key], share)];
    draw(Object.fromEntries(["centres", "spreads", "weights"].map(between)));
    motion = requestAnimationFrame(move);
  })();
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, STEP_MS) : null;
  element("play").textContent = playing ? "Pause" : "Play";
  element("status").setAttribute("aria-live", playing ? "off" : "polite");
}

function advance() {
  show(current + 1);
  if (current === last) setPlaying(false);
}

function toggle() {
  setPlaying(timer === null);
  if (timer !== null) current === last ? show(0) : advance();
}

function jump(index) {
  setPlaying(false);
  show(index);
}

element("play").onclick = toggle;
element("back").onclick = () => jump(current - 1);
element("next").onclick = () => jump(current + 1);
element("slider").oninput = (event) => jump(Number(event.target.value));
document.onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const targets = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: last };
  if (event.key in targets) jump(targets[event.key]);
  else if (event.key === " " && event.target.tagName !== "BUTTON") toggle();
  else return;
  event.preventDefault();
};
new ResizeObserver(() => draw()).observe(element("plot"));
show(0);
