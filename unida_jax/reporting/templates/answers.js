// The answers given on this page: keeping them, undoing them and saving them.

const applied = new Map(data.answered.map((item) => [data.key[item], data.names[data.label[item]]]));
const given = new Map();
const steps = [];
const watchers = [];
const STORE = `unida:${data.store}`;
let isSafe = true;

// Identical images share a key, and so an answer. "?" takes back one that the run already has.
function answerOf(item) {
  const name = given.get(data.key[item]) ?? applied.get(data.key[item]);
  return name === "?" ? undefined : name;
}

function restore() {
  given.clear();
  try {
    const here = new Set(data.key);
    for (const [key, name, before] of JSON.parse(localStorage.getItem(STORE)) ?? []) {
      // Once the run has another answer than it had then, this one is done with.
      if (here.has(key) && (applied.get(key) ?? null) === before) given.set(key, name);
    }
  } catch {
    // The browser keeps nothing for this page. Leaving it with answers asks first.
  }
}

function changed() {
  try {
    const rows = [...given].map(([key, name]) => [key, name, applied.get(key) ?? null]);
    localStorage.setItem(STORE, JSON.stringify(rows));
    isSafe = true;
  } catch {
    isSafe = false;
  }
  byId("next").hidden = true;
  showAll();
}

function showAll() {
  const count = `${number(given.size)} new answer${given.size === 1 ? "" : "s"}`;
  byId("count").textContent = isSafe ? count : `${count}, lost on reload unless you save`;
  byId("undo").disabled = !steps.length;
  byId("save").disabled = !given.size && !applied.size;
  byId("names").replaceChildren(...knownNames().map((value) => element("option", { value })));
  watchers.forEach((show) => show());
}

function knownNames() {
  return [...new Set([...data.names, ...given.values()])].filter((name) => name !== "?");
}

function answer(items, typed, onUndo) {
  const names = knownNames();
  const name = names.includes(typed) ? typed : names.find((x) => nameKey(x) === nameKey(typed)) ?? typed.trim();
  if (!name || !items.length) return false;
  const keys = [...new Set(items.map((item) => data.key[item]))];
  steps.push({ before: keys.map((key) => [key, given.get(key)]), onUndo });
  for (const key of keys) {
    if (name === (applied.get(key) ?? "?")) given.delete(key);
    else given.set(key, name);
  }
  changed();
  return true;
}

function undo() {
  const step = steps.pop();
  for (const [key, name] of step?.before ?? []) {
    if (name === undefined) given.delete(key);
    else given.set(key, name);
  }
  step?.onUndo?.();
  changed();
}

// As in the run's own CSV files, an apostrophe keeps a spreadsheet from running a cell.
function cell(text) {
  const isRisky = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^-\d+(\.\d+)?$/.test(text);
  return `"${isRisky ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function save() {
  const lines = data.key.flatMap((key, item) => {
    const name = given.get(key) ?? applied.get(key);
    return name ? [`${cell(pathOf(item))},${cell(name)}\r\n`] : [];
  });
  const file = new Blob(["\ufeffpath,label\r\n", ...lines], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "answers.csv" }).click();
  byId("command").textContent = data.command;
  byId("next").hidden = false;
  isSafe = true;
}

// A form with one text field, which offers the names that are in use.
function nameForm(placeholder, action, onName, value = "") {
  const input = element("input", { placeholder, value, ariaLabel: placeholder, autocapitalize: "off" });
  input.setAttribute("list", "names");
  input.addEventListener("keydown", (event) => event.key === "Escape" && input.blur());
  const form = element("form", {}, input, element("button", {}, action));
  form.onsubmit = (event) => {
    event.preventDefault();
    onName(input.value);
  };
  return form;
}

byId("undo").onclick = undo;
byId("save").onclick = save;
byId("done").onclick = () => (byId("next").hidden = true);
addEventListener("keydown", (event) => event.key.toLowerCase() === "z" && !isTyping(event) && undo());
addEventListener("beforeunload", (event) => given.size && !isSafe && event.preventDefault());
addEventListener("storage", () => (restore(), showAll()));
addEventListener("DOMContentLoaded", showAll);
restore();
