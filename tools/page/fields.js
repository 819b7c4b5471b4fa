// Keeps the form's controls and the state alike.

import { all, byId, element } from "./dom.js";
import { store } from "./state.js";
import { namesOf, wiringKeys } from "./study.js";

/** @import { State } from "./state.js" */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {(values: Record<string, string>, typing?: boolean) => void} Change */

/** What the server takes in one request, less the third that base64 adds. */
const largestFileMiB = 23;

const controls = () => /** @type {Control[]} */ (all("input[name], select[name], textarea[name]"));

/** @param {string} field */
export const controlOf = (field) => controls().find((control) => control.name === field);

/** One wiring editor for each fabric: a # in the template stands for its number. */
export function addEditors() {
  for (const slot of ["0", "1", "2"]) {
    const editor = document.importNode(
      /** @type {HTMLTemplateElement} */ (byId("editor")).content,
      true,
    );
    for (const attribute of all("*", editor).flatMap((part) => [...part.attributes])) {
      attribute.value = attribute.value.replace("#", slot);
    }
    byId("wiring").append(editor);
  }
}

/** @param {{id: string, name?: string, kind: string}[]} catalog The results of `list`. */
export function fillLists(catalog) {
  for (const select of all("select[data-list]")) {
    if (select.dataset.list === "fabrics") {
      select.append(
        new Option("Paste nvidia-smi topo -m…", "dump"),
        new Option("My own fabric file…", "file"),
      );
    }
    for (const { id, name = "", kind } of catalog) {
      if (kind === select.dataset.list)
        select.append(element("option", { value: id, title: name }, id));
    }
  }
}

/** @param {State} state @param {Change} change */
export function showState(state, change) {
  for (const control of controls()) {
    if (control.type === "file") showFiles(control, state, change);
    else if (control.value !== state.typed(control.name)) control.value = state.typed(control.name);
  }
  const names = namesOf(state);
  for (const part of all("[data-name]")) part.textContent = names[Number(part.dataset.name)] ?? "";
  for (const part of all("[data-slot], [data-kind], [data-without], [data-not-in]")) {
    const { slot, kind, without, notIn } = part.dataset;
    const owner = part.closest("article")?.dataset.slot;
    part.hidden = Boolean(
      (slot && Number(slot) >= names.length) ||
      (kind && kind !== state.get(`fabric${owner}`)) ||
      (without && state.get(without)) ||
      notIn === state.get("view"),
    );
  }
}

/** A button that removes each dropped file. @param {Control} control @param {State} state @param {Change} change */
function showFiles(control, state, change) {
  const label = /** @type {HTMLElement} */ (control.parentElement);
  if (label.dataset.shown === state.get(control.name)) return;
  label.dataset.shown = state.get(control.name);
  for (const button of all("button", label)) button.remove();
  const files = state.files(control.name);
  for (const file of files) {
    const others = files.filter((other) => other !== file).map(({ reference }) => reference);
    const onclick = () => {
      change({ [control.name]: others.join("\n") });
      control.focus();
    };
    label.append(element("button", { type: "button", onclick }, `Remove ${file.name}`));
  }
}

export function clearErrors() {
  for (const message of all(".error")) message.remove();
  for (const control of controls()) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

/** @param {Control} control @param {string} message */
export function showError(control, message) {
  clearErrors();
  control.after(element("span", { className: "error", id: "error" }, message));
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", "error");
}

/** Another fabric has none of the old one's changes, price or logs. @param {string} slot @param {string} fabric @param {State} state */
function choiceOfFabric(slot, fabric, state) {
  const previous = state.get(`fabric${slot}`);
  const isFirstFile = fabric === "file" && !state.get(`file${slot}`) && previous !== "dump";
  const forgotten = [...Object.keys(wiringKeys), "set", "price"].map((field) => [field + slot, ""]);
  return {
    [`fabric${slot}`]: fabric,
    ...Object.fromEntries(forgotten),
    ...(isFirstFile && previous && { [`file${slot}`]: `extends = "${previous}"\n` }),
    ...(state.get("measured") === slot && { logs: "", measured: "0" }),
    ...((fabric === "dump" || fabric === "file") && { view: "wiring" }),
  };
}

/** What Windows tools write as UTF-16 starts with a byte-order mark. @param {File} file */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
}

/** @param {Control} control @param {File[]} files @param {() => State} current @param {Change} change */
async function takeFiles(control, files, current, change) {
  if (files.length === 0) return;
  const mostMiB = control.type === "file" ? largestFileMiB : 0.5;
  const large = files.find((file) => file.size > mostMiB * 2 ** 20);
  if (large) throw new Error(`${large.name} is larger than ${mostMiB} MiB; use the command line`);
  if (!(control instanceof HTMLInputElement)) {
    change({ [control.name]: await textOf(files[0]) });
    return;
  }
  const added = await Promise.all(files.slice(0, control.multiple ? undefined : 1).map(store));
  const kept = control.multiple
    ? current()
        .files(control.name)
        .map(({ reference }) => reference)
    : [];
  control.value = "";
  change({ [control.name]: [...new Set([...kept, ...added])].join("\n") });
}

/** @param {() => State} current @param {Change} change */
export function listen(current, change) {
  for (const control of controls()) {
    /** @param {FileList | null | undefined} files */
    const take = (files) =>
      takeFiles(control, [...(files ?? [])], current, change).catch((error) =>
        showError(control, error.message),
      );
    control.addEventListener("input", () => {
      const slot = /^fabric(\d)$/.exec(control.name)?.[1];
      if (control instanceof HTMLInputElement && control.type === "file") take(control.files);
      else if (slot) change(choiceOfFabric(slot, control.value, current()));
      else change({ [control.name]: control.value }, !(control instanceof HTMLSelectElement));
    });
    if (control.type === "file" || /^(dump|file)/.test(control.name)) {
      const label = /** @type {HTMLElement} */ (control.parentElement);
      label.ondragenter = () => label.classList.add("dragged");
      label.ondragleave = () => label.classList.remove("dragged");
      label.ondrop = (event) => {
        label.classList.remove("dragged");
        take(event.dataTransfer?.files);
      };
    }
  }
  // The browser would leave the page for a dropped file.
  document.ondragover = document.ondrop = (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  };
}
