// Turns the fields into flags and files. The server checks them and does all the reckoning.

import { FieldError } from "./recipe.js";
import { stored } from "./state.js";

/** @import { Flags, Recipe } from "./recipe.js" */
/** @import { State } from "./state.js" */

/** The fields that change a fabric, and their keys for --set. */
export const wiringKeys = {
  gpu: "gpu",
  cpu: "cpu.model",
  switch: "switch.model",
  uplinks: "switch.uplink.count",
  lanes: "switch.uplink.lanes",
  level: "collectives.p2p_level",
};

// These have the names of their flags.
const deploymentFields = ["model", "weights", "engine", "tp", "replicas"];
const loadFields = ["input", "output", "requests", "concurrency", "rate"];

/** @param {State} state @param {number} slot */
function isOwn(state, slot) {
  return ["dump", "file"].includes(state.get(`fabric${slot}`));
}

/** Each change's field, and its KEY=VALUE. @param {State} state @param {number} slot */
function changesOf(state, slot) {
  const listed = Object.entries(wiringKeys)
    .filter(([field]) => state.get(field + slot))
    .map(([field, key]) => [field + slot, `${key}=${state.get(field + slot)}`]);
  const typed = state
    .get(`set${slot}`)
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return [...listed, ...typed.map((line) => [`set${slot}`, line])];
}

/** What results call each fabric, by slot; also the stem of its file. @param {State} state */
export function namesOf(state) {
  /** @type {string[]} */
  const names = [];
  for (const slot of state.slots()) {
    const changed = changesOf(state, slot).length > 0 ? "-changed" : "";
    const name = isOwn(state, slot) ? "mine" : state.get(`fabric${slot}`) + changed;
    names.push(names.includes(name) ? `${name}-${slot + 1}` : name);
  }
  return names;
}

export class Study {
  /** @param {State} state @param {Recipe} recipe */
  constructor(state, recipe) {
    this.state = state;
    this.recipe = recipe;
    this.names = namesOf(state);
    /** @type {Map<string, string[]>} By field. */
    this.droppedNames = new Map();
    for (const field of [...deploymentFields, ...loadFields, "op"]) {
      recipe.places.set(`--${field}`, field);
    }
  }

  /** The names of the files that were dropped on a field. @param {string} field */
  async dropped(field) {
    const known = this.droppedNames.get(field);
    if (known) return known;
    const names = [];
    for (const { digest, name } of this.state.files(field)) {
      const content = await stored(digest);
      if (!content) throw new FieldError(field, `${name} is not kept here; drop it in again`);
      // A config.json would be called after the server's folder.
      names.push(
        await this.recipe.addInput(name === "config.json" ? "my-model.json" : name, content, field),
      );
    }
    this.droppedNames.set(field, names);
    return names;
  }

  /** A preset, or the file that was typed or imported. @param {number} slot */
  async source(slot) {
    const { state, recipe } = this;
    const kind = state.get(`fabric${slot}`);
    if (!isOwn(state, slot)) return kind;
    const field = kind + slot;
    if (!state.get(field)) throw new FieldError(field, "paste it here, or drop in its file");
    const stem = `${this.names[slot]}-${kind === "dump" ? "imported" : "source"}`;
    if (kind === "file") return recipe.addInput(`${stem}.toml`, state.typed(field), field);
    const file = await recipe.addInput(`${this.names[slot]}-dump.txt`, state.typed(field), field);
    recipe.places.set("--gpu", `gpu${slot}`).set("--cpu", `cpu${slot}`);
    const flags = {
      file,
      gpu: state.get(`gpu${slot}`),
      cpu: state.get(`cpu${slot}`),
      output: `${stem}.toml`,
    };
    const remedies = { "--gpu": [`gpu${slot}`, "choose the nearest here"] };
    const { guesses } = await recipe.ask("import", flags, { field, remedies });
    for (const guess of guesses)
      recipe.warnings.add(`${this.names[slot]}, guessed from the dump: ${guess}`);
    return flags.output;
  }

  /** The fabric as --fabric takes it: a file, unless it is a preset as it stands. @param {number} slot */
  async fabric(slot, asFile = false) {
    const source = await this.source(slot);
    if (source === this.names[slot] && !asFile) return source;
    const changes = changesOf(this.state, slot);
    for (const [field, change] of changes)
      this.recipe.places.set(`--set ${change.split("=")[0].trim()}`, field);
    this.recipe.places.set("--set", `set${slot}`);
    // A fault in the wiring may be reported at the line that a change has put in the wrong.
    const field =
      changes.at(-1)?.[0] ??
      (isOwn(this.state, slot) ? this.state.get(`fabric${slot}`) + slot : `fabric${slot}`);
    const into = `${this.names[slot]}.toml`;
    await this.recipe.ask(
      "show",
      { fabric: source, set: changes.map(([, change]) => change), format: "toml" },
      { field, into },
    );
    return into;
  }

  async fabrics(asFiles = false) {
    const fabrics = [];
    for (const slot of this.state.slots()) fabrics.push(await this.fabric(slot, asFiles));
    return fabrics;
  }

  /** Fits the measured fabric to the logs; null without any. @param {string[]} fabrics */
  async calibrate(fabrics) {
    const file = await this.dropped("logs");
    if (file.length === 0) return null;
    const slot = Number(this.state.get("measured"));
    if (!fabrics[slot]) throw new FieldError("measured", "choose the fabric that was measured");
    const output = `${this.names[slot]}-calibrated.toml`;
    const served = this.state.get("served") ? await this.deployment() : {};
    const flags = { file, fabric: fabrics[slot], op: this.state.get("op"), ...served, output };
    const remedies = {
      "--model": ["served", "set the model and layout that it ran, and say so here"],
      "--op": ["op", "name it here"],
    };
    const fit = await this.recipe.ask("calibrate", flags, { field: "logs", remedies });
    return { fit, flags: { fabric: fabrics.with(slot, output), calibration: output } };
  }

  /** --fabric and --calibration, after every change and log. */
  async subjects(asFiles = false) {
    const fabric = await this.fabrics(asFiles);
    return (await this.calibrate(fabric))?.flags ?? { fabric, calibration: "" };
  }

  /** @param {string[]} fields */
  flagsOf(fields) {
    return Object.fromEntries(fields.map((field) => [field, this.state.get(field)]));
  }

  /** The flags of the model and its layout. */
  async deployment() {
    const [config] = await this.dropped("config");
    return { ...this.flagsOf(deploymentFields), ...(config && { model: config }) };
  }

  /** Those, and the load's. @returns {Promise<Record<string, string>>} */
  async serving() {
    const [requests] = await this.dropped("requests");
    return {
      ...(await this.deployment()),
      ...(requests ? { requests } : this.flagsOf(["input", "output"])),
      ...this.flagsOf([this.state.get("rate") ? "rate" : "concurrency"]),
    };
  }

  /** Writes the plan's file, and returns the flags that run it. @returns {Promise<Flags>} */
  async plan() {
    const { state, recipe } = this;
    const { fabric, calibration } = await this.subjects();
    const serving = await this.serving();
    const file = recipe.freeName("plan.toml");
    const lines = ["format = 1"];
    /** @param {string} key @param {string} value */
    const write = (key, value = state.get(key), field = key) => {
      if (!value) return;
      lines.push(
        `${key} = ${/^(0|[1-9]\d{0,14})(\.\d+)?$/.test(value) ? value : JSON.stringify(value)}`,
      );
      recipe.places
        .set(`${file}:${lines.length}: ${key}`, field)
        .set(`${file}:${lines.length}`, field);
    };
    write("name", `Cost of ${serving.model} on ${this.names.join(", ")}`);
    for (const key of ["model", "weights", "engine"]) write(key, serving[key]);
    lines.push("", "[[workload]]");
    for (const key of serving.requests ? ["requests"] : ["input", "output"]) {
      if (!serving[key]) throw new FieldError(key, "type a number of tokens");
      write(key, serving[key]);
    }
    lines.push("", "[limits]");
    for (const key of ["ttft", "tpot"]) write(key);
    lines.push("", "[economics]");
    write("currency");
    for (const key of ["lifetime_years", "utilisation", "electricity_per_kwh"])
      write(key, withPoint(state.get(key)));
    for (const slot of state.slots()) {
      const field = `price${slot}`;
      if (!state.get(field)) throw new FieldError(field, "type the price of this system");
      lines.push("", "[[candidate]]");
      write("fabric", fabric[slot], `fabric${slot}`);
      write("price", plainPrice(state.get(field)), field);
    }
    return { plan: await recipe.addInput(file, `${lines.join("\n")}\n`, ""), calibration };
  }
}

/** Some phones' keypads have only a decimal comma. "1,234" stays, to be refused. @param {string} typed */
function withPoint(typed) {
  return /^(0,\d+|\d+,\d\d?)$/.test(typed) ? typed.replace(",", ".") : typed;
}

/** A price as quotes write it, "$136,000" or "136.000,00 €", as a plain number. @param {string} typed */
function plainPrice(typed) {
  const amount = typed.replace(/\p{Sc}/gu, "").trim() || typed;
  const grouped = /^\d{1,3}([,.'’\s]\d{3})+([.,]\d\d)?$/.test(amount);
  return withPoint(grouped ? amount.replace(/\D(?=\d{3})/g, "") : amount);
}
