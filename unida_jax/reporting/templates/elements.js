// The page's data, and the elements that show it. Names only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const UNKNOWN = data.names.length - 1;
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const pathOf = (item) => data.folder + data.path[item];
const nameKey = (name) => name.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, " ").trim();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function image(text) {
  return element("img", { src: `data:image/webp;base64,${text}`, alt: "", draggable: false });
}

function picture(item) {
  if (data.picture?.[item]) return image(data.picture[item]);
  return element("span", { className: "no-picture" }, (data.picture ? "" : "Row ") + data.path[item].slice(-40));
}

// A class that answers made has no source images, so answered ones stand for it.
function examplesOf(label) {
  const answered = () => data.answered.filter((item) => data.label[item] === label);
  const texts = data.examples[label] ?? answered().map((item) => data.picture?.[item]);
  return texts.filter(Boolean).slice(0, 3).map(image);
}

function isTyping(event) {
  return event.target.matches("input") || event.altKey;
}
