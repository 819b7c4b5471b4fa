// A change goes into the address, and the page then shows what the address says.

import { releaseCharts } from "./charts.js";
import { all, byId, element } from "./dom.js";
import {
  addEditors,
  clearErrors,
  controlOf,
  fillLists,
  listen,
  showError,
  showState,
} from "./fields.js";
import { FieldError, Recipe } from "./recipe.js";
import { State } from "./state.js";
import { Study } from "./study.js";
import { notes, views } from "./views.js";

const pauseInTypingMs = 300;
const progress = /** @type {HTMLProgressElement} */ (byId("progress"));
const inputs = /** @type {HTMLDetailsElement} */ (byId("inputs"));
const current = () => new State(location.hash);

let running = new AbortController();
/** It takes the blame for an error that names no place. */
let lastChanged = "";

/** @type {import("./fields.js").Change} */
function change(values, typing = false) {
  const [field] = Object.keys(values);
  // Back undoes what was typed into a field as a whole.
  history[typing && field === lastChanged ? "replaceState" : "pushState"](
    null,
    "",
    current().hashWith(values),
  );
  lastChanged = field;
  show(typing ? pauseInTypingMs : 0);
}

/** @param {string} id @param {import("./dom.js").Content[]} contents */
function fill(id, contents) {
  const container = byId(id);
  releaseCharts(container);
  for (const link of all("a[download]", container))
    URL.revokeObjectURL(link.getAttribute("href") ?? "");
  container.replaceChildren(...contents);
  container.inert = false;
}

/** @param {number} done @param {number} total Zero while it is not known. */
function showProgress(done, total) {
  if (total > 0) progress.value = done / total;
  else progress.removeAttribute("value");
}

/** @param {unknown} error */
function showTrouble(error) {
  const message = error instanceof Error ? error.message : String(error);
  const field = error instanceof FieldError ? error.field || lastChanged || "model" : "";
  const control = controlOf(field === "model" && current().get("config") ? "config" : field);
  const trouble = byId("trouble");
  trouble.replaceChildren(`No answer: ${message} `);
  trouble.hidden = false;
  if (!control) return;
  showError(control, message);
  const onclick = () => {
    const section = control.closest("section");
    if (section?.hidden) change({ view: section.id });
    inputs.open ||= inputs.contains(control);
    control.focus();
  };
  trouble.append(element("button", { type: "button", onclick }, "Go to the field"));
}

/** @param {State} state @param {string} view */
function showView(state, view) {
  for (const link of all("nav a")) {
    const name = link.dataset.view ?? "";
    link.setAttribute("href", state.hashWith({ view: name }));
    link.ariaCurrent = name === view ? "page" : null;
    byId(name).hidden = name !== view;
  }
  document.title = `${all("nav a[aria-current]")[0].textContent} · fabricast`;
}

/** Only the newest call may touch the page after a wait. */
async function show(delayMs = 0) {
  running.abort();
  running = new AbortController();
  const { signal } = running;
  const state = current();
  const view = views.has(state.get("view")) ? state.get("view") : "speed";
  showView(state, view);
  showState(state, change);
  for (const answer of all(".answer")) answer.inert = true;
  document.body.ariaBusy = "true";
  progress.hidden = false;
  showProgress(0, 0);
  try {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    signal.throwIfAborted();
    const study = new Study(state, new Recipe(signal, showProgress));
    for await (const [id, contents] of views.get(view)?.(study) ?? []) {
      signal.throwIfAborted();
      clearErrors();
      byId("trouble").hidden = true;
      fill(id, contents);
      fill("notes", notes(study));
    }
  } catch (error) {
    if (!signal.aborted) {
      clearErrors();
      fill("notes", []);
      showTrouble(error);
    }
  }
  if (!signal.aborted) {
    document.body.ariaBusy = "false";
    progress.hidden = true;
  }
}

addEditors();
// On a phone the answer comes first.
inputs.open = matchMedia("(min-width: 48rem)").matches;
try {
  fillLists((await new Recipe(running.signal, showProgress).ask("list", {})).results);
  listen(current, change);
  addEventListener("popstate", () => {
    lastChanged = "";
    show();
  });
  show();
} catch (error) {
  showTrouble(error);
}
