// Three slices through a z map. Slices follow the grid of the template, or else of the map.
"use strict";

(async () => {
  const PIXELS_ACROSS = 380;
  const CURSOR_GAP = 7;
  const PLAIN_GREY = 217;
  const root = document.querySelector(".viewer");
  const field = (name) => root.querySelector(`[name="${name}"]`);
  const { map, template } = window.volumes;
  const base = template ?? map;

  async function unpack(volume) {
    const bytes = Uint8Array.from(atob(volume.packed), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(stream).arrayBuffer();
  }
  map.values = new Int8Array(await unpack(map));
  if (template) template.values = new Uint8Array(await unpack(template));

  const moved = (matrix, [x, y, z]) => matrix.map((r) => r[0] * x + r[1] * y + r[2] * z + r[3]);
  const signed = (text) => text.replace("-", "−");

  function valueAt({ shape, values }, voxel) {
    const [i, j, k] = [Math.round(voxel[0]), Math.round(voxel[1]), Math.round(voxel[2])];
    const inside = i >= 0 && j >= 0 && k >= 0 && i < shape[0] && j < shape[1] && k < shape[2];
    return inside ? values[(i * shape[1] + j) * shape[2] + k] : 0;
  }

  const channels = (hex) => [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
  const scales = Object.fromEntries(
    Object.entries(map.colours).map(([side, stops]) => [side, stops.map(channels)]),
  );

  function colourAt(voxel, threshold) {
    const z = valueAt(map, moved(map.toVoxel, moved(base.toWorld, voxel))) * map.step;
    const side = z > 0 ? "positive" : "negative";
    if (z && Math.abs(z) >= threshold && (map.tail === "both" || map.tail === side)) {
      const stops = scales[side];
      const place = ((Math.abs(z) - threshold) / Math.max(map.largest - threshold, 1)) * (stops.length - 1);
      const below = Math.min(Math.floor(place), stops.length - 2);
      return stops[below].map((start, c) => start + (place - below) * (stops[below + 1][c] - start));
    }
    const anatomy = valueAt(base, voxel);
    const grey = !anatomy ? 255 : template ? 26 + 0.85 * anatomy : PLAIN_GREY;
    const shade = z ? grey : 255 - 0.45 * (255 - grey);
    return [shade, shade, shade];
  }

  const extent = base.shape.map((n, axis) => n * Math.hypot(...base.toWorld.map((row) => row[axis])));
  const views = [...root.querySelectorAll("canvas")].map((canvas, axis) => {
    const [across, up] = [0, 1, 2].filter((other) => other !== axis);
    [canvas.width, canvas.height] = [across, up].map((each) =>
      Math.ceil((PIXELS_ACROSS * extent[each]) / Math.max(...extent)),
    );
    canvas.style.flex = `${canvas.width} 1 0`;
    const isLine = base.shape[across] === 1 || base.shape[up] === 1;
    canvas.hidden = isLine && base.shape[axis] > 1;
    return { canvas, across, up };
  });

  let cursor;

  // `right` and `down` run from 0 to 1 over the canvas.
  function voxelIn({ across, up }, right, down) {
    const voxel = [...cursor];
    voxel[across] = right * base.shape[across] - 0.5;
    voxel[up] = (1 - down) * base.shape[up] - 0.5;
    return voxel;
  }

  function drawView(view, threshold) {
    const { width, height } = view.canvas;
    const context = view.canvas.getContext("2d");
    const image = context.createImageData(width, height);
    image.data.fill(255);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        const voxel = voxelIn(view, (x + 0.5) / width, (y + 0.5) / height);
        image.data.set(colourAt(voxel, threshold), 4 * (y * width + x));
      }
    }
    context.putImageData(image, 0, 0);
    context.fillStyle = "#1c243070";
    const x = Math.floor(((cursor[view.across] + 0.5) / base.shape[view.across]) * width);
    const y = Math.floor((1 - (cursor[view.up] + 0.5) / base.shape[view.up]) * height);
    for (const side of [-1, 1]) {
      context.fillRect(x, y + side * CURSOR_GAP, 1, side * height);
      context.fillRect(x + side * CURSOR_GAP, y, side * width, 1);
    }
  }

  function draw() {
    const threshold = field("threshold").valueAsNumber;
    field("shown").value = threshold.toFixed(2);
    for (const view of views) drawView(view, threshold);
  }

  function goTo(position) {
    cursor = moved(base.toVoxel, position);
    [..."xyz"].forEach((axis, i) => (field(axis).value = Math.round(position[i])));
    const z = valueAt(map, moved(map.toVoxel, position)) * map.step;
    field("value").value = z ? signed(`z ≈ ${z.toFixed(1)}`) : "Not analysed";
    draw();
  }

  for (const view of views) {
    const follow = (event) => {
      if (event.buttons !== 1) return;
      const { clientWidth, clientHeight } = view.canvas;
      goTo(moved(base.toWorld, voxelIn(view, event.offsetX / clientWidth, event.offsetY / clientHeight)));
    };
    view.canvas.addEventListener("pointerdown", follow);
    view.canvas.addEventListener("pointermove", follow);
  }
  for (const axis of "xyz") {
    field(axis).addEventListener("change", () => goTo([..."xyz"].map((each) => field(each).valueAsNumber || 0)));
  }
  for (const table of document.querySelectorAll("table")) {
    const columns = [..."xyz"].map((axis) => table.querySelector(`[data-column="${axis}"]`));
    if (!columns.every(Boolean)) continue;
    table.classList.add("peaks");
    table.tBodies[0].addEventListener("click", (event) => {
      goTo(columns.map((column) => cellNumber(event.target.closest("tr").cells[column.cellIndex])));
      root.scrollIntoView({ block: "nearest" });
    });
  }
  field("threshold").max = Math.max(map.largest, map.threshold + 1).toFixed(2);
  field("threshold").value = map.threshold;
  field("threshold").addEventListener("input", draw);
  goTo(map.start);
})();
