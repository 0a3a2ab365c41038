// The review page. Utterances and labels only ever become text nodes, never markup.

const TITLES = { real: "Real rows", synthetic: "Synthetic", unlabelled: "Unlabelled" };
const NONE_YET = {
  synthetic: "No synthetic rows. Run mmintent augment, or start review with --synthetic FILE.",
  unlabelled: "No unlabelled rows. Start review with --unlabelled TABLE.",
};
const ROWS_AHEAD = 50, FEWEST_AHEAD = 15, ROWS_BEHIND = 100, MOST_ROWS = 5000;
const OPTIONS_SHOWN = 10, POLL_MS = 2000, TOAST_MS = 4000;

let state;            // the server's: labels, counts, and the version of the rows' order
let tab = "real";
let rows = [];        // decided rows stay in the list, so that one can go back to them
let cursor = 0;
let shown = null;     // the row whose clip and surroundings are on the page
let toastTimer, isOpeningField = false;
const undoable = [];  // this tab's lines in the log

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function call(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error(`${options ? "Not saved: " : ""}mmintent review is not running.`);
  });
  const content = await response.json();
  if (!response.ok) throw Object.assign(new Error(content.detail), { status: response.status });
  return content;
}

const get = (path, query) => call(`${path}?${new URLSearchParams(query)}`);
const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// Actions run one at a time and in order, so that quick keys each meet their own row.
let latest = Promise.resolve();
function act(action) {
  latest = latest.then(action).catch((error) => toast(error.message));
}

function toast(message) {
  Object.assign($("toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), TOAST_MS);
}

// ---- Loading

async function loadState() {
  const before = state;
  state = await get("state");
  document.title = `${state.name} · mmintent review`;
  $("name").textContent = state.name;
  drawTabs();
  if (JSON.stringify(before?.labels) !== JSON.stringify(state.labels)) {
    const chosen = $("intent").value;
    $("intent").replaceChildren(new Option("Every intent", ""), ...state.labels.map((name) => new Option(name, name)));
    $("intent").value = state.labels.includes(chosen) ? chosen : "";
  }
  if (before && before.version !== state.version && tab !== "intents") await loadRows(cursor + 1);
}

/** Keeps the first `kept` rows, and follows them with the top of the queue. */
async function loadRows(kept) {
  const first = Math.max(0, kept - ROWS_BEHIND), before = rows.slice(first, kept);
  const decided = $("decided").value, passed = rows.slice(0, kept).filter((row) => Boolean(row.status) === (decided === "true"));
  const limit = Math.min(passed.length + ROWS_AHEAD, MOST_ROWS);
  const found = await get("rows", { queue: tab, search: $("search").value, intent: $("intent").value, decided, limit });
  // Rows that were passed over stay listed, or they would come round again.
  const earlier = [...rows.slice(0, first).filter((row) => passed.includes(row)), ...before];
  const listed = new Set(earlier.map((row) => row.id)), current = kept ? rows[cursor] : null;
  rows = [...earlier, ...found.filter((row) => !listed.has(row.id))];
  cursor = Math.max(0, rows.indexOf(current));
  drawRows();
}

async function openTab(name) {
  tab = name;
  drawTabs();
  $("rows-view").hidden = tab === "intents";
  $("intents-view").hidden = tab !== "intents";
  await (tab === "intents" ? drawIntents() : loadRows(0));
}

// ---- Drawing

function drawTabs() {
  const buttons = Object.entries({ ...TITLES, intents: "Intents" }).map(([name, title]) => {
    const counts = state.queues[name];
    const count = name === "intents" ? state.labels.length : counts ? `${counts.decided.toLocaleString()} / ${counts.rows.toLocaleString()}` : 0;
    const properties = { id: `tab-${name}`, ariaCurrent: String(name === tab), onclick: () => act(() => openTab(name)) };
    return element("button", properties, title, element("small", {}, count));
  });
  $("tabs").replaceChildren(...buttons);
}

function drawRows() {
  const first = Math.max(0, cursor - ROWS_BEHIND);
  $("list").replaceChildren(...rows.slice(first).map((row, offset) => {
    const className = `${row.status && "decided"} ${row.is_dropped ? "dropped" : ""}`;
    const properties = { className, ariaCurrent: String(first + offset === cursor), onclick: () => act(() => moveTo(rows.indexOf(row))) };
    const note = [row.label || "no label", row.status].filter(Boolean).join(" · ");
    return element("li", properties, element("span", { dir: "auto" }, row.text), element("small", {}, note));
  }));
  $("list").children[cursor - first]?.scrollIntoView({ block: "nearest" });
  $("row").hidden = !rows.length;
  $("empty").hidden = rows.length > 0;
  $("empty").textContent = state.queues[tab] ? "No rows here." : NONE_YET[tab];
  if (rows.length) drawRow(rows[cursor]);
}

function drawRow(row) {
  $("about").textContent = [row.split, row.speaker, row.place, row.id].filter(Boolean).join(" · ");
  Object.assign($("text"), { textContent: row.text, className: row.is_dropped ? "dropped" : "" });
  Object.assign($("label"), { textContent: row.label, className: "chip", hidden: !row.label });
  $("status").textContent = row.status;
  $("reason").textContent = row.status ? "" : row.reason;
  $("accept").lastChild.textContent = row.label ? (row.is_dropped ? "Restore" : "Accept") : `Label as ${row.likely[0][0]}`;
  $("hidden-note").hidden = row.split !== "test";
  $("evidence").hidden = row.split === "test";
  $("likely").replaceChildren(...row.likely.map(([label, share], at) => {
    const parts = [element("kbd", {}, at + 1), element("span", {}, label), element("small", {}, percent(share))];
    const button = element("button", { onclick: () => act(() => decide({ label })) }, ...parts);
    button.style.setProperty("--share", percent(share));
    return button;
  }));
  if (shown !== `${tab}/${row.id}`) drawSurroundings(row);
}

async function drawSurroundings(row) {
  const key = (shown = `${tab}/${row.id}`), query = { queue: tab, id: row.id };
  closeEditor();
  $("clips").replaceChildren(...row.clips.map((modality) => {
    const src = `/clip?${new URLSearchParams({ ...query, modality })}`;
    const onerror = (event) => event.target.replaceWith(element("small", {}, `The ${modality} is missing, or this browser cannot play it.`));
    return element(modality, { src, controls: true, preload: "auto", onerror });
  }));
  $("turns").replaceChildren();
  $("neighbours").replaceChildren();
  const found = await get("surroundings", query).catch(() => null);
  if (!found || shown !== key) return;
  $("turns").replaceChildren(...found.turns.map(({ speaker, text }) => element("li", { dir: "auto" }, speaker ? `${speaker}: ${text}` : text)));
  $("neighbours").replaceChildren(...found.neighbours.map(({ text, label }) => element("li", { dir: "auto" }, text, element("small", {}, label))));
}

async function drawIntents() {
  const { sizes, overlaps } = await get("intents"), size = new Map(sizes);
  $("overlaps").replaceChildren(...overlaps.map(({ intents, rows: count, share, texts }) => {
    const [smaller, larger] = [...intents].sort((a, b) => size.get(a) - size.get(b));
    const chips = [larger, smaller].map((name) => element("span", { className: "chip" }, name));
    const merge = element("button", { onclick: () => askToRename(smaller, larger) }, "Merge");
    const heading = element("div", {}, ...chips, element("small", {}, `${count} rows, ${percent(share)} of the two`), merge);
    return element("li", {}, heading, ...texts.map((text) => element("q", { dir: "auto" }, text)));
  }));
  $("sizes").replaceChildren(...sizes.map(([name, count]) => {
    const rename = element("button", { onclick: () => askToRename(name, "") }, "Rename");
    return element("li", {}, element("span", {}, name), element("small", {}, count.toLocaleString()), rename);
  }));
}

// ---- Deciding

async function moveTo(place) {
  cursor = Math.max(0, Math.min(place, rows.length - 1));
  drawRows();
  if (rows.length - cursor === FEWEST_AHEAD || cursor === rows.length - 1) await loadRows(rows.length);
}

async function decide(changes, staysOnRow = false) {
  const row = rows[cursor];
  if (!row) return;
  const seen = { text: row.text, label: row.label, is_dropped: row.is_dropped }, named = { queue: tab, id: row.id };
  try {
    const answer = await post("decide", { ...named, seen, wanted: { ...seen, is_dropped: false, ...changes } });
    undoable.push(answer.entry);
    rows[cursor] = answer.row;
  } catch (error) {
    if (error.status === 409) rows[cursor] = await get("row", named);
    drawRows();
    throw error;
  }
  await moveTo(staysOnRow ? cursor : cursor + 1);
  await loadState();
}

function accept() {
  const row = rows[cursor];
  return row && decide({ label: row.label || row.likely[0][0] });
}

function chooseLikely(rank) {
  const choice = rows[cursor]?.likely[rank];
  return choice && decide({ label: choice[0] });
}

async function undo() {
  const { queue, row } = await post("undo", { entry: undoable.pop() ?? null });
  await loadState();
  toast("Undone.");
  if (!row) return openTab(tab);
  if (queue !== tab) await openTab(queue);
  const place = rows.findIndex((other) => other.id === row.id);
  cursor = place < 0 ? cursor : place;
  rows.splice(cursor, place < 0 ? 0 : 1, row);
  drawRows();
}

function openEditor(text = rows[cursor]?.text) {
  if (!rows[cursor]) return;
  Object.assign($("editor"), { value: text, hidden: false });
  $("text").hidden = true;
  $("editor").focus();
}

function closeEditor() {
  $("editor").blur();
  $("editor").hidden = true;
  $("text").hidden = false;
}

async function saveText(text) {
  await decide({ text }, true).catch((error) => {
    if (rows[cursor].text !== text) openEditor(text);
    throw error;
  });
}

/** What is typed before the field has opened must not be taken for commands. */
function openField(opening) {
  isOpeningField = true;
  act(opening);
  act(() => (isOpeningField = false));
}

function pickLabel(changes = {}) {
  const verb = tab === "synthetic" ? null : "New intent";
  if (rows[cursor]) pick("Intent", "", state.labels, verb, (label) => decide({ ...changes, label }));
}

function askToRename(old, proposed) {
  const others = state.labels.filter((name) => name !== old);
  pick(`Merge ${old} into an intent, or type its new name`, proposed, others, "Rename to", async (name) => {
    undoable.push((await post("rename", { old, new: name })).entry);
    await loadState();
    await drawIntents();
  });
}

/** Lets one of `names` be chosen by typing. With a `verb`, what is typed is an option too. */
function pick(title, typed, names, verb, onChoice) {
  const field = $("picker-text"), plain = (name) => name.toLowerCase().replace(/[_-]/g, " ").trim();
  let options, selected = 0;
  const choose = (name) => { $("picker").close(); field.blur(); act(() => onChoice(name)); };
  const draw = () => {
    const wanted = plain(field.value), isExact = (name) => plain(name) === wanted;
    const fitting = names.filter((name) => wanted.split(" ").every((word) => plain(name).includes(word)));
    options = fitting.sort((a, b) => isExact(b) - isExact(a)).slice(0, OPTIONS_SHOWN).map((name) => [name, name]);
    if (verb && wanted && !names.some(isExact)) options.push([field.value.trim(), `${verb} “${field.value.trim()}”`]);
    selected = Math.max(0, Math.min(selected, options.length - 1));
    $("picker-options").replaceChildren(...options.map(([name, caption], at) =>
      element("button", { ariaCurrent: String(at === selected), onclick: () => choose(name) }, caption)));
  };
  field.oninput = () => { selected = 0; draw(); };
  field.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing && options.length) choose(options[selected][0]);
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") selected += event.key === "ArrowDown" ? 1 : -1;
    else return;
    event.preventDefault();
    draw();
  };
  $("picker-title").textContent = title;
  field.value = typed;
  draw();
  $("picker").showModal();
}

function playOrPause() {
  const clip = $("clips").querySelector("audio, video");
  return clip && (clip.paused ? clip.play() : clip.pause());
}

// ---- Keys and buttons

const down = () => moveTo(cursor + 1), up = () => moveTo(cursor - 1), drop = () => decide({ is_dropped: true });
const KEYS = {
  enter: accept, a: accept, d: drop, l: () => pickLabel(), e: () => openEditor(), z: undo, u: undo,
  arrowdown: down, j: down, arrowup: up, k: up, " ": playOrPause, "/": () => $("search").focus(),
  ...Object.fromEntries([1, 2, 3, 4, 5].map((digit) => [digit, () => chooseLikely(digit - 1)])),
};

document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()], isTyping = event.target.matches("input, textarea, select");
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && action !== undo);
  if (!action || isTyping || isBrowsers || $("picker").open || (tab === "intents" && action !== undo)) return;
  event.preventDefault();
  // A key that is held down moves on, but does not decide rows that nobody has read.
  if (isOpeningField || (event.repeat && action !== up && action !== down)) return;
  if ("le/".includes(event.key.toLowerCase())) openField(action);
  else act(action);
});

$("editor").onkeydown = (event) => {
  if (event.key === "Escape") closeEditor();
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  // The editor closes before the server answers, or it would swallow the next key.
  event.stopPropagation();
  const text = $("editor").value;
  closeEditor();
  // An unlabelled row is saved with its label, so that is asked for next.
  if (rows[cursor].label) act(() => saveText(text));
  else openField(() => pickLabel({ text }));
};
$("search").onkeydown = (event) => {
  if (event.key === "Enter" || event.key === "Escape") $("search").blur();
};
$("search").oninput = () => {
  const typed = $("search").value;
  act(() => typed === $("search").value && loadRows(0));
};
for (const filter of [$("intent"), $("decided")]) {
  filter.onchange = () => { filter.blur(); act(() => loadRows(0)); };
}
for (const [id, key] of Object.entries({ accept: "a", drop: "d", pick: "l", edit: "e", undo: "z" })) {
  $(id).onclick = () => act(KEYS[key]);
}

act(async () => {
  await loadState();
  await openTab(state.queues.unlabelled?.rows > state.queues.unlabelled?.decided ? "unlabelled" : "real");
});
setInterval(() => document.hidden || act(() => loadState().catch(() => {})), POLL_MS);
