// Draws the two pictures from `profile`, which page.cpp has written above.

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const percent = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const ink = "#566070";
// By kind: warm for round trips, purple for locks, and cool for waits on other ranks.
const colours = ["#d1432b", "#f08a4b", "#a8274d", "#f2b134", "#c98f6b", "#8c6d31", "#7b4fa8",
                 "#c39bd9", "#2f6fb5", "#7fd1c7", "#2a9d7c", "#8db9e3", "#4b5d8a", "#9aa3ae"];

function scaled(number, step, units) {
  let unit = 0;
  for (; number >= 999.5 && unit + 1 < units.length; ++unit) {
    number /= step;
  }
  return `${Number(number.toPrecision(3))}${units[unit]}`;
}
const asSize = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
const asCount = (count) => scaled(count, 1000, ["", " k", " M", " G", " T"]);

// The ranks of the bins from `first` up to `end`, of `each` ranks.
function ranksOf(first, end, each) {
  const last = Math.min(end * each, profile.ranks) - 1;
  return first * each === last ? `rank ${last}` : `ranks ${first * each} to ${last}`;
}

// A context that counts in CSS pixels, and the canvas's size in those.
function prepare(canvas) {
  const {clientWidth: width, clientHeight: height} = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return {pen, width, height};
}

// On whole pixels, so that neighbours leave no seam.
function box(pen, colour, left, top, right, bottom) {
  const snap = (place) => Math.round(place * devicePixelRatio) / devicePixelRatio;
  pen.fillStyle = colour;
  pen.fillRect(snap(left), snap(top), snap(right) - snap(left), snap(bottom) - snap(top));
}

function say(pen, words, x, y, align = "center") {
  pen.fillStyle = ink;
  pen.textAlign = align;
  pen.fillText(words, x, y);
}

// The ranks from `first` up to `end` that get a label along so many pixels.
function ticks(first, end, pixels) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2((end - first) * 48 / Math.max(pixels, 48))));
  const ranks = [];
  for (let rank = Math.ceil(first / step) * step; rank < end; rank += step) {
    ranks.push(rank);
  }
  return ranks;
}

function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (lines) {
    tip.textContent = lines.join("\n");
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  }
}

// The waits

const rowCount = Math.ceil(profile.ranks / profile.ranksPerRow);
const rows = new Map(profile.rows.map(([index, time, ...waited]) => [index, {time, waited}]));
let shown = {first: 0, end: rowCount};

// What the rows from `first` up to `end` have waited, as shares of their time.
function columnOf(first, end) {
  const members = [];
  for (let index = first; index < end; ++index) {
    if (rows.get(index)?.time > 0) {
      members.push(rows.get(index));
    }
  }
  const time = sum(members.map((row) => row.time));
  const totals = members.map((row) => sum(row.waited) / row.time);
  const shares = profile.kinds.map((_, kind) => sum(members.map((row) => row.waited[kind])) / time);
  return {first, end, time, shares, least: Math.min(...totals), most: Math.max(...totals)};
}

function drawWaits() {
  const canvas = byId("waits");
  const {pen, width, height} = prepare(canvas);
  const [left, top, bottom] = [48, 8, height - 24];
  const span = Math.max(width - left - 16, 4);
  const each = 2 ** Math.max(0, Math.ceil(Math.log2((shown.end - shown.first) * 4 / span)));
  const columns = [];
  for (let first = shown.first; first < shown.end; first += each) {
    columns.push(columnOf(first, Math.min(first + each, shown.end)));
  }
  const highest = Math.max(0, ...columns.map((column) => column.most));
  const ceiling = [0.01, 0.04, 0.1, 0.2, 0.4].find((share) => share >= highest) ?? 1;
  const x = (row) => left + span * (row - shown.first) / (shown.end - shown.first);
  const y = (share) => bottom - (bottom - top) * share / ceiling;

  for (let line = 0; line <= 4; ++line) {
    const share = ceiling * line / 4;
    box(pen, "#e3e6eb", left, y(share), left + span, y(share) + 1);
    say(pen, `${Number((100 * share).toFixed(2))}%`, left - 6, y(share), "right");
  }
  for (const column of columns.filter(({time}) => time > 0)) {
    const room = x(column.end) - x(column.first);
    const gap = room > 8 ? Math.max(room / 10, (room - 120) / 2) : 0;
    const [from, to] = [x(column.first) + gap, x(column.end) - gap];
    let below = 0;
    column.shares.forEach((share, kind) => {
      box(pen, colours[kind], from, y(below + share), to, y(below));
      below += share;
    });
    // An average would hide the one rank that all the others wait for.
    for (const share of [column.least, column.most]) {
      if (Math.abs(share - below) > ceiling / 10) {
        const middle = (from + to) / 2;
        box(pen, "#fff", middle - 4, y(share) - 4, middle + 4, y(share) + 4);
        box(pen, "#000", middle - 3, y(share) - 3, middle + 3, y(share) + 3);
      }
    }
  }
  const per = profile.ranksPerRow;
  for (const rank of ticks(shown.first * per, Math.min(shown.end * per, profile.ranks), span)) {
    say(pen, rank, x((rank + 0.5) / per), bottom + 13);
  }
  byId("waits-note").textContent = "The share of each rank's time. " +
      (each * per > 1 ? `A column is the mean of ${each * per} ranks. ` : "") +
      (each > 1 ? "A black mark shows a total that is far from that mean. Drag to zoom in." : "");
  byId("all-ranks").hidden = shown.end - shown.first === rowCount;

  const rowAt = (event) => shown.first + Math.floor((shown.end - shown.first) *
      Math.min(Math.max((event.offsetX - left) / span, 0), 0.99999));
  canvas.onmousemove = (event) => {
    const column = columns[Math.floor((rowAt(event) - shown.first) / each)];
    const waits = column.shares.map((share, kind) => [share, profile.kinds[kind]])
        .filter(([share]) => share >= 0.0005).sort(([one], [other]) => other - one);
    showTip(event, [ranksOf(column.first, column.end, per) + (column.time > 0 ? "" : ": no report"),
                    ...waits.map(([share, kind]) => `${percent(share)} ${kind}`)]);
  };
  canvas.onmousedown = (down) => {
    const from = rowAt(down);
    canvas.onmouseup = (up) => {
      const to = rowAt(up);
      canvas.onmouseup = null;
      if (to !== from) {
        shown = {first: Math.min(from, to), end: Math.max(from, to) + 1};
        drawWaits();
      }
    };
  };
}

function drawLegend() {
  const time = sum(profile.rows.map((row) => row[1]));
  profile.kinds.forEach((name, kind) => {
    const share = sum(profile.rows.map((row) => row[2 + kind])) / time;
    if (share > 0) {
      const entry = byId("legend").appendChild(document.createElement("span"));
      entry.appendChild(document.createElement("i")).style.background = colours[kind];
      entry.append(`${name} ${percent(share)}`);
    }
  });
}

// The map

const cellCount = Math.ceil(profile.ranks / profile.ranksPerCell);
const cells = new Map(profile.cells.map(
    ([from, to, operations, bytes]) => [from * cellCount + to, {from, to, operations, bytes}]));

// From light to dark as `level` goes from 0 to 1.
const shade = (level) => `hsl(${175 + 85 * level} 70% ${68 - 50 * level}%)`;

function drawMap() {
  const canvas = byId("map");
  const {pen, width} = prepare(canvas);
  const measure = document.querySelector("[name=measure]:checked").value;
  const [left, top] = [64, 40];
  const room = Math.max(width - left - 40, 1);
  const pitch = room >= cellCount ? Math.floor(room / cellCount) : room / cellCount;
  const side = pitch * cellCount;
  const used = [...cells.values()].filter((cell) => cell[measure] > 0);
  const most = used.reduce((known, cell) => Math.max(known, cell[measure]), 1);
  const least = used.reduce((known, cell) => Math.min(known, cell[measure]), most / 4);
  const show = measure === "bytes" ? asSize : asCount;

  box(pen, "#f4f5f7", left, top, left + side, top + side);
  for (const cell of used) {
    const level = Math.log(cell[measure] / least) / Math.log(most / least);
    const [x, y] = [left + pitch * cell.to, top + pitch * cell.from];
    const size = pitch > 12 ? pitch - 1 : pitch;
    box(pen, shade(level), x, y, x + size, y + size);
    if (pitch >= 56) {
      pen.fillStyle = level > 0.35 ? "#fff" : "#000";
      pen.textAlign = "center";
      pen.fillText(show(cell[measure]), x + pitch / 2, y + pitch / 2);
    }
  }
  for (const rank of ticks(0, profile.ranks, side)) {
    const place = pitch * (rank + 0.5) / profile.ranksPerCell;
    say(pen, rank, left + place, top - 10);
    say(pen, rank, left - 6, top + place, "right");
  }
  say(pen, "to rank", left + side / 2, 9);
  pen.save();
  pen.rotate(-Math.PI / 2);
  say(pen, "from rank", -top - side / 2, 8);
  pen.restore();
  const [middle, y] = [left + side / 2, top + side + 14];
  if (used.length === 0) {
    say(pen, "no operations", middle, top + side / 2);
  } else {
    for (let step = 0; step < 200; ++step) {
      box(pen, shade(step / 199), middle - 100 + step, y, middle - 99 + step, y + 12);
    }
    say(pen, show(least), middle - 106, y + 6, "right");
    say(pen, `${show(most)}, on a log scale`, middle + 106, y + 6, "left");
  }

  canvas.onmousemove = (event) => {
    const [to, from] = [event.offsetX - left, event.offsetY - top].map((at) => Math.floor(at / pitch));
    const {operations = 0, bytes = 0} = cells.get(from * cellCount + to) ?? {};
    const name = (cell) => ranksOf(cell, cell + 1, profile.ranksPerCell);
    showTip(event, Math.min(from, to) >= 0 && Math.max(from, to) < cellCount && [
      `from ${name(from)}`, `to ${name(to)}`, `${asCount(operations)} operations, ${asSize(bytes)}`]);
  };
}

function draw() {
  drawWaits();
  drawMap();
}

if (profile.ranksPerCell > 1) {
  byId("map-note").textContent =
      `A cell is the sum for ${profile.ranksPerCell} by ${profile.ranksPerCell} ranks.`;
}
byId("all-ranks").onclick = () => {
  shown = {first: 0, end: rowCount};
  drawWaits();
};
for (const canvas of document.querySelectorAll("canvas")) {
  canvas.onmouseleave = (event) => showTip(event, null);
}
addEventListener("change", drawMap);
addEventListener("resize", draw);
drawLegend();
draw();
