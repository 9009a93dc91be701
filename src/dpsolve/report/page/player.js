// Steps through the frames that data.py wrote, and writes out the backup of the chosen state.
// Text from the data enters the page only through append and textContent, which never read it as markup.
"use strict";

const FRAME_MS = 600;
const SIGN = { times: "\u00d7", gamma: "\u03b3", sum: "\u03a3", more: "\u2026" };
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function styled(made, properties) {
  for (const [name, value] of Object.entries(properties)) made.style.setProperty(name, value);
  return made;
}

const longest = (texts, most) => Math.min(most, texts.reduce((length, text) => Math.max(length, text.length), 1));

/** The colour of a shade from 0 to 1, between two of those that the tables use. */
function colour(shade) {
  const place = shade * (data.shades.length - 1);
  const [below, above] = [Math.floor(place), Math.ceil(place)].map((index) => data.shades[index]);
  return `color-mix(in srgb, #${above} ${Math.round(100 * (place % 1))}%, #${below})`;
}

// Pictures of the states. Each places the given buttons, and may have more to update in each frame.

function gridPicture({ grid }, buttons) {
  const tick = (text) => element("span", "tick", text);
  const every = Math.ceil((grid.columns.length * longest(grid.columns, 12)) / 60);
  const header = grid.columns.map((text, column) => tick(column % every ? "" : text));
  const cell = (state) => buttons[state] ?? element("span", "hole");
  const rows = grid.cells.flatMap((states, row) => [tick(grid.rows[row]), ...states.map(cell)]);
  const board = element("div", grid.arrows ? "grid map" : "grid", tick(grid.axes.join("\\")), ...header, ...rows);
  board.classList.toggle("dense", grid.columns.length > 10);
  styled(board, { "--rows": grid.rows.length, "--columns": grid.columns.length });
  return { root: element("div", "scroll", board) };
}

function listPicture(track, buttons) {
  const isShort = buttons.length <= 12;
  const length = longest([...track.names, ...track.frames.at(-1).actions], 30);
  const width = Math.max(isShort ? 6.5 : 4, 0.42 * length);
  const tiles = styled(element("div", "list", ...buttons), { "--tile": `${width}rem` });
  if (isShort) return { root: tiles };
  const line = svg("polyline", {});
  const viewBox = `0 -0.05 ${buttons.length - 1} 1.1`;
  const curve = svg("svg", { class: "curve", viewBox, preserveAspectRatio: "none", "aria-hidden": true }, line);
  const update = (frame) => line.setAttribute("points", frame.shades.map((shade, x) => [x, 1 - shade]).join(" "));
  return { root: element("div", "", curve, tiles), update };
}

function diagramPicture({ diagram }, buttons) {
  const [width, height] = diagram.size;
  const head = { id: "head", viewBox: "0 0 1 1", refX: 0.9, refY: 0.5, markerWidth: 5, markerHeight: 5, orient: "auto" };
  const marker = svg("marker", head, svg("path", { d: "M0,0.1 L1,0.5 L0,0.9z" }));
  const edges = diagram.edges.map(([from, ...rest]) =>
    svg("path", { d: `M${from} C${rest.join(" ")}`, "marker-end": "url(#head)" }),
  );
  const rims = diagram.nodes.map(([cx, cy]) => svg("circle", { cx, cy, r: diagram.radius }));
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, marker, ...rims, ...edges);
  buttons.forEach((button, state) => {
    const [x, y] = diagram.nodes[state];
    const size = (200 * diagram.radius) / width;
    styled(button, { left: `${(100 * x) / width}%`, top: `${(100 * y) / height}%`, width: `${size}%` });
  });
  const board = styled(element("div", "diagram", drawing, ...buttons), {
    "min-width": `${4.5 * width}rem`,
    "max-width": `min(${11 * width}rem, ${(65 * width) / height}vh)`,
  });
  const update = (frame) => edges.forEach((edge, index) => edge.classList.toggle("taken", frame.taken[index]));
  return { root: element("div", "scroll", board), update };
}

// The backup of one state, laid out as `dpsolve explain` does.

function written(value, digits = data.digits) {
  const number = Math.abs(value) < 1e-12 ? 0 : Number(value);
  if (Number.isNaN(number)) return "?";
  if (!Number.isFinite(number)) return number < 0 ? "-inf" : "inf";
  return digits === null ? String(Number(number.toPrecision(data.figures))) : number.toFixed(digits);
}

const bracketed = (value) => (value < 0 ? `(${written(value)})` : written(value));
const chance = (probability) => written(probability, null);

/** A formula, with the k of each V_k as a subscript. */
function symbols(text) {
  return text.split(/_(\d+)/).map((part, index) => (index % 2 ? element("sub", "", part) : part));
}

function outcomeRows(track, pair, q, later) {
  const discount = track.gamma === 1 ? "" : `${chance(track.gamma)} ${SIGN.times} `;
  let [restOfProbability, restOfQ] = [1, Number(q)];
  const rows = pair.outcomes.map(([route, reached, probability, payoff]) => {
    const value = Number(later[reached]);
    const term = probability * (Number(payoff) + (Number.isFinite(value) ? track.gamma * value : value));
    restOfProbability -= probability;
    restOfQ -= term;
    const inner = `${written(payoff)} + ${discount}${bracketed(value)}`;
    const product = pair.count > 1 ? `${chance(probability)} ${SIGN.times} (${inner})` : inner;
    return [`${route} ${track.reached[reached]}`, product, `= ${written(term)}`];
  });
  const others = pair.count - rows.length;
  if (others) {
    const rest = Number.isNaN(restOfQ) ? "" : `= ${written(restOfQ)}`;
    rows.push([`${others} less likely outcomes`, `${chance(restOfProbability)} in all`, rest]);
  }
  return rows.map((cells) => element("tr", "", ...cells.map((text) => element("td", "", text))));
}

/** The right side of the equation that combines the Q-values. */
function combination(track, backup, state) {
  const actions = backup.actions[state];
  const more = actions.length < backup.offered[state] ? [SIGN.more] : [];
  if (backup.mean) {
    const terms = actions.map(([, q, probability]) => `${chance(probability)} ${SIGN.times} ${bracketed(q)}`);
    return `${[...terms, ...more].join(" + ")} = ${written(backup.mean[state])}`;
  }
  const extreme = track.objective === "reward" ? "max" : "min";
  const pick = (some) => written(Math[extreme](...some.map(([, q]) => Number(q))));
  const best = pick(actions.filter(([, , isBest]) => isBest));
  if (best !== pick(actions)) return `${extreme} Q among the actions with the best next gain = ${best}`;
  return `${extreme}(${[...actions.map(([, q]) => written(q)), ...more].join(", ")}) = ${best}`;
}

function backupOf(track, frame, state) {
  const [name, backup] = [track.names[state], frame.backup];
  const heading = element("h3", "", `State ${name}`, ...(backup ? symbols(`: ${backup.heading}`) : []));
  if (!backup) return [heading, element("p", "", `Its value is ${frame.values[state]}. This step has no backup to show.`)];
  const actions = backup.actions[state];
  if (!actions.length) return [heading, element("p", "", "The state is terminal: it has no action.")];
  const discount = track.gamma === 1 ? "" : `${SIGN.gamma} ${SIGN.times} `;
  const formula = `Q(action) = ${SIGN.sum} probability ${SIGN.times} (${track.objective} + ${discount}${backup.reads}(next))`;
  const sums = actions.map(([index, q, isBest]) => {
    const pair = track.pairs[index];
    const terms = element("table", "", ...(backup.later ? outcomeRows(track, pair, q, backup.later) : []));
    const title = element("b", "", `Q(${pair.name}) = ${written(q)}`);
    return element("div", isBest && !backup.mean ? "sum best" : "sum", title, terms);
  });
  const best = actions.filter(([, , isBest]) => isBest).map(([index]) => track.pairs[index].name);
  const left = backup.offered[state] - actions.length;
  if (left && best.length === actions.length) best.push("perhaps more");
  const remarks = [
    backup.mean ? "" : `${best.length > 1 ? "Best actions, tied" : "Best action"}: ${best.join(" | ")}`,
    left ? `${left} more actions are left out.` : "",
    backup.remark,
  ];
  return [
    heading,
    element("p", "result", ...symbols(backup.makes), `(${name.replace(/^\[(\d+,\d+)\]$/, "$1")}) = ${combination(track, backup, state)}`),
    element("p", "muted", ...(backup.later ? symbols(formula) : [])),
    ...sums,
    ...remarks.filter(Boolean).map((text) => element("p", "", text)),
  ];
}

// The player.

const steps = [...new Set(data.tracks.flatMap((track) => track.frames.map((frame) => frame.k)))].sort((a, b) => a - b);
let position = 0;
let chosen = null; // a state's name, which means the same in every track
let timer = null;
const notes = new Set(); // the key, which all tracks share

/** Adds a track to the page, and returns the function that brings it up to date. */
function addTrack(track) {
  const buttons = track.names.map((name, state) => {
    const parts = [element("span", "name", name), element("span", "action"), element("span", "value")];
    const button = element("button", state === track.start ? "state start" : "state", ...parts);
    button.disabled = !track.pairs; // the entries of a matrix have no backup
    button.addEventListener("click", () => choose(name === chosen ? null : name));
    return button;
  });
  const picture = (track.grid ? gridPicture : track.diagram ? diagramPicture : listPicture)(track, buttons);
  styled(picture.root, { "--name-length": longest(track.names, 30) });
  // Decimals keep one size of type from frame to frame. Only the frames with long fractions need a smaller one.
  const usualLength = longest(track.frames.flatMap((frame) => frame.values), 7);
  const [title, facts, backup] = [element("h3", "step"), element("p", "muted facts"), element("div", "backup")];
  const ramp = styled(element("span", ""), { background: `linear-gradient(to right, #${data.shades.join(", #")})` });
  const contents = track.grid ? [] : ["from the top: state, action, value"];
  for (const note of [...track.notes, ...contents, ...(track.start === null ? [] : ["dashed: the start"])]) notes.add(note);
  const parts = [
    ...(track.title ? [element("h2", "", track.title)] : []),
    title,
    facts,
    picture.root,
    ...(track.range ? [element("p", "muted scale", track.range[0], ramp, track.range[1])] : []),
  ];
  byId("pictures").append(element("article", "picture", ...parts));
  byId("backups").append(backup);

  return () => {
    const frame = track.frames.findLast(({ k }) => k <= steps[position]) ?? track.frames[0];
    const marked = new Set(frame.marked);
    title.textContent = frame.title;
    facts.textContent = frame.facts;
    buttons.forEach((button, state) => {
      const [name, action, value] = [track.names[state], frame.actions[state] ?? "", frame.values[state]];
      button.children[1].textContent = action;
      button.children[2].textContent = value;
      button.title = button.ariaLabel = `${name}: ${value} ${action}`;
      button.ariaPressed = name === chosen;
      button.classList.toggle("marked", marked.has(state));
      styled(button, { background: colour(frame.shades[state]), "--action-length": longest([action], 30) });
    });
    styled(picture.root, { "--value-length": Math.max(usualLength, longest(frame.values, 30)) });
    picture.update?.(frame);
    const state = track.names.indexOf(chosen);
    const invitation = element("p", "muted invitation", "Click a state to write out its backup.");
    const owner = data.tracks.length > 1 ? [element("h2", "", track.title)] : [];
    const otherwise = track === data.tracks[0] && track.pairs ? [invitation] : [];
    backup.replaceChildren(...(state < 0 ? otherwise : [...owner, ...backupOf(track, frame, state)]));
  };
}

const updates = data.tracks.map(addTrack);
const widths = data.tracks.map(({ grid, diagram }) => 2.4 * (grid?.columns.length ?? 2 * (diagram?.size[0] ?? 4)));
styled(byId("pictures"), { "--narrowest": `${Math.max(10, ...widths)}rem` });
byId("key").textContent = [...notes].join("; ");
byId("tracks").classList.toggle("several", updates.length > 1);

function show(wanted) {
  position = Math.max(0, Math.min(steps.length - 1, wanted));
  byId("slider").value = position;
  byId("slider").ariaValueText = String(steps[position]);
  for (const update of updates) update();
}

function choose(name) {
  chosen = name;
  show(position);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function goTo(wanted) {
  pause();
  show(wanted);
}

function playOrPause() {
  if (timer !== null) return pause();
  if (position === steps.length - 1) show(0);
  byId("play").textContent = "Pause";
  timer = setInterval(() => (position + 2 < steps.length ? show : goTo)(position + 1), FRAME_MS);
}

const commands = {
  first: () => goTo(0),
  previous: () => goTo(position - 1),
  play: playOrPause,
  next: () => goTo(position + 1),
  last: () => goTo(steps.length - 1),
};
const keys = {
  Home: commands.first,
  ArrowLeft: commands.previous,
  " ": commands.play,
  ArrowRight: commands.next,
  End: commands.last,
  Escape: () => choose(null),
};

for (const [id, command] of Object.entries(commands)) byId(id).addEventListener("click", command);
byId("slider").max = steps.length - 1;
byId("slider").addEventListener("input", (event) => goTo(event.target.valueAsNumber));
document.addEventListener("keydown", (event) => {
  const isModified = event.altKey || event.ctrlKey || event.metaKey;
  const isOutOfSight = byId("player").getBoundingClientRect().bottom < 0; // the keys then scroll the tables
  if (isModified || isOutOfSight || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
document.querySelector("nav").hidden = steps.length < 2;
byId("player").hidden = false;
show(0);
