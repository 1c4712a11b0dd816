// The questions and the spot check: one item at a time, beside the classes that it may be.

const decks = [];

function deck(section, items, showsPrediction) {
  if (!items.length) return section.remove();
  const stage = section.querySelector(".stage");
  const firstOpen = () => items.findIndex((item) => !answerOf(item));
  let place = firstOpen() < 0 ? items.length : firstOpen();

  function go(to) {
    place = Math.max(0, Math.min(items.length, to));
    show();
  }

  function give(name) {
    const here = place;
    if (answer([items[here]], name, () => (place = here))) go(here + 1);
  }

  // A spot check's candidates come in the order of their names, so as not to lead the answer.
  function labels() {
    const candidates = [...data.candidates[items[place]]];
    return [...(showsPrediction ? candidates : candidates.sort((a, b) => a - b)), UNKNOWN];
  }

  function choice(label, position) {
    const item = items[place];
    const name = data.names[label];
    const isPredicted = showsPrediction && data.label[item] === label;
    return element(
      "button",
      { className: "choice", ariaPressed: answerOf(item) === name, onclick: () => give(name) },
      element("kbd", {}, label === UNKNOWN ? "U" : position + 1),
      element(
        "span",
        {},
        element("b", {}, name),
        label === UNKNOWN && element("small", {}, "None of the classes"),
        isPredicted && element("small", {}, `Predicted, ${data.confidence[item]}% sure`),
      ),
      label !== UNKNOWN && element("span", { className: "examples" }, ...examplesOf(label)),
    );
  }

  function show() {
    const item = items[place];
    const done = items.filter(answerOf).length;
    const step = (text, by, disabled) => element("button", { disabled, onclick: () => go(place + by) }, text);
    const where = item === undefined ? "The end" : `${place + 1} of ${items.length}`;
    const hadFocus = stage.contains(document.activeElement);
    stage.replaceChildren(
      element(
        "div",
        { className: "tools" },
        step("← Back", -1, !place),
        element("span", { className: "hint", role: "status" }, `${where} · ${done} answered`),
        step("Skip →", 1, item === undefined),
      ),
    );
    if (item === undefined) stage.append(element("p", {}, "Save your answers, and adapt again."));
    else stage.append(card(item));
    if (hadFocus) stage.focus({ preventScroll: true });
  }

  function card(item) {
    const caption = element("figcaption", {}, data.path[item].split(/[\\/]/).pop());
    const answered = answerOf(item) && element("p", {}, "Your answer: ", element("b", {}, answerOf(item)));
    const other = nameForm("Another name", "Answer", give);
    return element(
      "div",
      { className: "question" },
      element("figure", { title: pathOf(item) }, picture(item), data.picture && caption, answered),
      element("div", { className: "choices" }, ...labels().map(choice), other),
    );
  }

  function onKey(key) {
    if (key === "ArrowLeft" || key === "ArrowRight") go(place + (key === "ArrowLeft" ? -1 : 1));
    else if (place === items.length) return false;
    else if (key === "/") stage.querySelector("input").focus();
    else if (key.toLowerCase() === "u") give(data.names[UNKNOWN]);
    else if (key >= 1 && key < labels().length) give(data.names[labels()[key - 1]]);
    else return false;
    return true;
  }

  watchers.push(show);
  decks.push({ stage, onKey });
}

// Keys go to the deck that has the focus if it is in view, and else to the one most in view.
addEventListener("keydown", (event) => {
  if (isTyping(event) || event.ctrlKey || event.metaKey || event.repeat || !byId("shelf").hidden) return;
  const weight = ({ stage }) => {
    const { top, bottom } = stage.getBoundingClientRect();
    const seen = Math.min(bottom, innerHeight) - Math.max(top, 0);
    return seen * (stage.contains(document.activeElement) ? 1e4 : 1);
  };
  const [active] = decks.filter((x) => weight(x) > 0).sort((a, b) => weight(b) - weight(a));
  if (active?.onKey(event.key)) event.preventDefault();
});

deck(byId("questions"), data.questions, true);
deck(byId("spot-check"), data.spotCheck, false);
