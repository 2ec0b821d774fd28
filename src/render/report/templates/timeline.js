// Draws the lanes of timeline.rs. Names reach the page only through textContent and fillText.
"use strict";
(() => {
  const ROW = 18;
  const GUTTER = 76;
  const SHORTEST_VIEW = 100;
  const element = (id) => document.getElementById(id);
  const data = JSON.parse(element("data").textContent);
  const [axis, canvas, tip] = ["axis", "timeline", "tip"].map(element);
  const view = { from: 0, length: data.end };
  let width = 0;

  function unpack({ blocks: numbers, stuck }) {
    const blocks = [];
    for (let at = 0, start = 0; at < numbers.length; at += 5) {
      const [gap, length, name, count, busy] = numbers.slice(at, at + 5);
      start += gap;
      blocks.push({ start, end: start + length, name, count, busy, stuck });
    }
    return blocks;
  }

  const rows = data.lanes.flatMap((lane, index) => {
    const row = { label: lane.label, blocks: unpack(lane) };
    return lane.group === data.lanes[index - 1]?.group ? [row] : [{ heading: lane.group, blocks: [] }, row];
  });
  const colours = data.names.map((_, index) => (index ? `hsl(${(index * 137.5 + 80) % 360} 58% 70%)` : "#93a3bd"));
  const toX = (time) => GUTTER + ((time - view.from) / view.length) * (width - GUTTER);
  const toTime = (x) => view.from + ((x - GUTTER) / (width - GUTTER)) * view.length;
  const theme = (name) => getComputedStyle(canvas).getPropertyValue(name);
  const nameOf = (block) => data.names[block.name] || (block.count > 1 ? "several" : "(no name)");

  // With enough decimals to tell apart times that are `step` apart.
  function shown(time, step = time / 100, size = time) {
    const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([scale]) => size >= scale) ?? [1, "ns"];
    return `${(time / scale).toFixed(Math.max(0, Math.ceil(Math.log10(scale / Math.max(step, 1)))))} ${unit}`;
  }

  function blank(target, height) {
    // Browsers refuse a canvas beyond some 16,000 pixels.
    const ratio = Math.min(devicePixelRatio, 16000 / height);
    Object.assign(target, { width: width * ratio, height: height * ratio });
    Object.assign(target.style, { width: `${width}px`, height: `${height}px` });
    const context = target.getContext("2d");
    context.scale(ratio, ratio);
    return Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
  }

  function drawAxis(context) {
    const labels = Object.assign(blank(axis, ROW), { fillStyle: theme("--soft") });
    const least = (view.length * 110) / (width - GUTTER);
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
    context.fillStyle = theme("--rule");
    for (let tick = Math.ceil(view.from / step); tick * step < view.from + view.length; tick++) {
      const x = Math.round(toX(tick * step));
      labels.fillText(shown(tick * step, step, view.from + view.length), x, ROW / 2);
      context.fillRect(x, 0, 1, rows.length * ROW);
    }
  }

  function drawBlocks(context, blocks, y) {
    let drawnTo = 0;
    for (const block of blocks) {
      // Whole pixels, each painted once: blending thousands of slivers would draw false patterns.
      const left = Math.max(Math.round(toX(block.start)), GUTTER);
      const right = Math.min(Math.round(toX(block.end)), width);
      if (left > width) break;
      if (right < GUTTER || (right <= drawnTo && left >= drawnTo - 1)) continue;
      const size = Math.max(right - left, 1);
      drawnTo = left + size;
      context.clearRect(left, y + 1, size, ROW - 2);
      context.globalAlpha = block.count > 1 ? 0.35 + 0.0065 * block.busy : 1;
      context.fillStyle = block.stuck ? "#ff6b5e" : colours[block.name];
      context.fillRect(left, y + 1, size > 4 ? size - 1 : size, ROW - 2);
      context.globalAlpha = 1;
      if (size < 30) continue;
      context.save();
      context.beginPath();
      context.rect(left, y, size - 3, ROW);
      context.clip();
      context.fillStyle = "#10151f";
      context.fillText(block.count > 1 ? `${block.count} × ${nameOf(block)}` : nameOf(block), left + 3, y + ROW / 2);
      context.restore();
    }
  }

  function draw() {
    width = Math.max(element("lanes").clientWidth, 2 * GUTTER);
    const context = blank(canvas, rows.length * ROW);
    const [page, ink, soft] = ["--page", "--ink", "--soft"].map(theme);
    drawAxis(context);
    rows.forEach((row, index) => {
      const y = index * ROW;
      context.fillStyle = page;
      if (row.heading) context.fillRect(0, y + 1, width, ROW - 2);
      context.fillStyle = row.heading ? ink : soft;
      context.fillText(row.heading ?? row.label, row.heading ? 4 : 12, y + ROW / 2);
      drawBlocks(context, row.blocks, y);
    });
    element("view").textContent = `${shown(view.length)} in view`;
  }

  function show(from, length) {
    Object.assign(view, { length, from: Math.max(0, Math.min(from, data.end - length)) });
    draw();
  }

  function zoom(factor, about = view.from + view.length / 2) {
    const length = Math.min(data.end, Math.max(SHORTEST_VIEW, view.length * factor));
    show(about - ((about - view.from) * length) / view.length, length);
  }

  function describe(event) {
    const distance = (block) => Math.max(toX(block.start) - event.offsetX, event.offsetX - toX(block.end), 0);
    const near = (rows[Math.floor(event.offsetY / ROW)]?.blocks ?? []).filter((block) => distance(block) < 3);
    const block = event.offsetX < GUTTER ? undefined : near.sort((a, b) => distance(b) - distance(a)).pop();
    tip.hidden = !block;
    if (!block) return;
    const joined = block.count > 1 ? `\n${block.count} joined, busy for ${block.busy}%` : "";
    const length = block.stuck ? "never finished; due" : shown(block.end - block.start);
    tip.textContent = `${nameOf(block)}\n${length} at ${shown(block.start, view.length / 1000)}${joined}`;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  }

  const move = (share) => show(view.from + share * view.length, view.length);
  const keys = {
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => show(0, data.end),
    ArrowLeft: () => move(-0.2),
    ArrowRight: () => move(0.2),
  };
  element("zoom-in").onclick = keys["+"];
  element("zoom-out").onclick = keys["-"];
  element("zoom-all").onclick = keys[0];
  canvas.onkeydown = (event) => event.ctrlKey || event.metaKey || keys[event.key]?.();
  canvas.ondblclick = (event) => zoom(event.shiftKey ? 4 : 0.25, toTime(event.offsetX));
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = (event) => (event.buttons ? move(-event.movementX / (width - GUTTER)) : describe(event));
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(2 ** (Math.max(-100, Math.min(event.deltaY * 2, 100)) / 150), toTime(event.offsetX));
  };
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  // The first drawing can bring a scroll bar, which changes the width.
  draw();
  draw();
})();
