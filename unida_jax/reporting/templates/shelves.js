// Every class and unknown group as a shelf, which opens to show and relabel all its items.

const PAGE = 240;
const LISTED = 60;
const spotCheck = new Set(data.spotCheck.map((item) => data.key[item]));
let showOpenShelf = () => {};
watchers.push(() => showOpenShelf());

function makeShelves() {
  const shelves = new Map();
  data.label.forEach((label, item) => {
    const group = label === UNKNOWN ? data.group?.[item] : undefined;
    const id = `${label} ${group}`;
    if (!shelves.has(id)) {
      const title = group === undefined ? data.names[label] : `Group ${group}`;
      shelves.set(id, { label, group, title, suggestion: data.suggestions[group], items: [] });
    }
    shelves.get(id).items.push(item);
  });
  return [...shelves.values()].sort((a, b) => b.items.length - a.items.length);
}

function tile(item, properties) {
  const truth = data.truth?.[item] ?? -1;
  const isWrong = truth >= 0 && truth !== Math.min(data.label[item], data.examples.length);
  const labelled = truth < data.examples.length ? data.names[truth] : "another class";
  const name = answerOf(item);
  return element(
    "button",
    {
      className: `item ${name ? "answered" : isWrong ? "wrong" : ""}`,
      title: pathOf(item) + (isWrong ? ` (labelled ${labelled})` : ""),
      ...properties,
    },
    picture(item),
    element("small", {}, name ? `✓ ${name}` : `${isWrong ? "× " : ""}${data.confidence[item]}%`),
  );
}

function shelfRow(shelf) {
  const { items, label } = shelf;
  const open = { onclick: () => openShelf(shelf) };
  const preview = data.picture ? [...new Set([...items.slice(0, 4), ...items.slice(-4)])] : [];
  const [example] = label < data.examples.length ? examplesOf(label) : [];
  return element(
    "div",
    { className: "row" },
    element(
      "div",
      {},
      element("h3", {}, shelf.title),
      shelf.suggestion && element("small", {}, `Perhaps: ${shelf.suggestion}`),
      element("button", { ...open, className: "open" }, `Look through ${number(items.length)}`),
    ),
    element(
      "div",
      { className: "images" },
      example && element("span", { className: "item example" }, example, element("small", {}, "source")),
      ...preview.map((item) => tile(item, { ...open, tabIndex: -1 })),
    ),
  );
}

function listShelves(section, shelves) {
  const rows = section.querySelector(".rows");
  const more = element("button", {}, `Show all ${number(shelves.length)}`);
  let count = LISTED;
  const show = () => {
    more.hidden = count >= shelves.length;
    if (byId("shelf").hidden) rows.replaceChildren(...shelves.slice(0, count).map(shelfRow));
  };
  more.onclick = () => ((count = shelves.length), show());
  section.append(more);
  watchers.push(show);
}

function openShelf(shelf) {
  const { items } = shelf;
  const panel = byId("shelf");
  const chosen = new Set();
  const grid = element("div", { className: "images" });
  const status = element("span", { className: "hint", role: "status" });
  const more = element("button", { onclick: () => ((count += PAGE), show()) }, "Show more");
  let count = PAGE;
  let last = 0;

  function choose(place, event) {
    const span = event.shiftKey ? items.slice(Math.min(last, place), Math.max(last, place) + 1) : [items[place]];
    const adds = event.shiftKey || !chosen.has(items[place]);
    span.forEach((item) => (adds ? chosen.add(item) : chosen.delete(item)));
    last = place;
    mark();
  }

  function mark() {
    [...grid.children].forEach((shown, place) => (shown.ariaPressed = chosen.has(items[place])));
    status.textContent = `${number(chosen.size)} selected`;
    relabel.lastChild.disabled = !chosen.size;
  }

  function show() {
    const shown = items.slice(0, count);
    grid.replaceChildren(...shown.map((item, place) => tile(item, { onclick: (event) => choose(place, event) })));
    more.hidden = count >= items.length;
    mark();
  }

  function toggleAll() {
    if (chosen.size) chosen.clear();
    else items.forEach((item) => chosen.add(item));
    mark();
  }

  // Answers given one by one stand, and the spot check's items must be judged by themselves.
  function nameGroup(name) {
    const before = shelf.given;
    const isOpen = (item) => [undefined, before, data.names[UNKNOWN]].includes(answerOf(item));
    const members = items.filter((item) => isOpen(item) && !spotCheck.has(data.key[item]));
    if (answer(members, name, () => (shelf.given = before))) shelf.given = answerOf(members[0]);
  }

  const relabel = nameForm("Label for the selected", "Relabel", (name) => {
    if (answer([...chosen], name)) toggleAll();
  });
  const close = element("button", { onclick: closeShelf }, "← Back");
  const naming = shelf.group !== undefined && nameForm("A name for this group", "Name the group", nameGroup, shelf.suggestion);
  const examples = element("span", { className: "examples" }, ...(shelf.label === UNKNOWN ? [] : examplesOf(shelf.label)));
  panel.replaceChildren(
    element(
      "header",
      {},
      element("div", { className: "tools" }, close, element("h2", {}, shelf.title), naming || examples),
      element("div", { className: "tools" }, element("button", { onclick: toggleAll }, "All or none"), status, relabel),
    ),
    element("p", { className: "hint" }, `${number(items.length)} in all, least confident first. Click to select, with Shift for a range.`),
    grid,
    more,
  );
  panel.hidden = false;
  panel.scrollTop = 0;
  document.querySelector("main").inert = true;
  showOpenShelf = show;
  show();
  close.focus();
}

function closeShelf() {
  byId("shelf").hidden = true;
  document.querySelector("main").inert = false;
  showOpenShelf = () => {};
  showAll();
}

addEventListener("keydown", (event) => event.key === "Escape" && !isTyping(event) && closeShelf());
const shelves = makeShelves();
listShelves(byId("unknown"), shelves.filter((shelf) => shelf.label === UNKNOWN));
listShelves(byId("classes"), shelves.filter((shelf) => shelf.label !== UNKNOWN));
