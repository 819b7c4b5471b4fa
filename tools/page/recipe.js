// Asks the server, and writes down the command line that gives each answer.

/** @typedef {Record<string, string | string[]>} Flags An empty value leaves the flag out. */
/** @typedef {string | {base64: string}} FileContent */
/** @typedef {(done: number, total: number) => void} OnProgress */
/**
 * @typedef {object} Blame
 * @property {string} [field] At fault if an error names no place.
 * @property {Record<string, string[]>} [remedies] For a flag that an error asks for: the field
 *   that stands for it, and the advice to give in its place.
 */

export class FieldError extends Error {
  /** @param {string} field The one at fault, or "" if that is not known. @param {string} message */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

/** @type {Record<string, string>} */
const positional = {
  show: "fabric",
  import: "file",
  calibrate: "file",
  plan: "plan",
  compare: "scenario",
};
/** A request under this name ends the tab's earlier one. */
const job = { "Fabricast-Job": crypto.randomUUID() };
/** @type {Map<string, string>} By the digest of their requests. */
const answers = new Map();
const mostAnswers = 100;

/** @param {string} word */
function quoted(word) {
  return /^[\w./:,=+@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The server decodes it, as it would a file on disk. @param {Blob} blob @returns {Promise<FileContent>} */
function encoded(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ base64: String(reader.result).split(",").at(-1) ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** The steps that lead to one view's answer. */
export class Recipe {
  /** @param {AbortSignal} signal @param {OnProgress} onProgress */
  constructor(signal, onProgress) {
    this.signal = signal;
    this.onProgress = onProgress;
    /** @type {Set<string>} */
    this.commands = new Set();
    /** @type {Set<string>} */
    this.warnings = new Set();
    /** @type {Map<string, Blob>} What the commands read that none of them writes. */
    this.inputs = new Map();
    /** @type {Map<string, FileContent>} */
    this.files = new Map();
    /** @type {Map<string, string>} The field behind each place that an error may start with. */
    this.places = new Map();
  }

  /** A file name that is not yet taken, and cannot be mistaken for a flag. @param {string} wanted */
  freeName(wanted) {
    let name = wanted.replace(/^[-\s]*/, "");
    while (!name || this.files.has(name)) name = `other-${name}`;
    return name;
  }

  /** Returns the file's name. @param {string} wanted @param {Blob | string} content @param {string} field */
  async addInput(wanted, content, field) {
    const name = this.freeName(wanted);
    this.files.set(name, typeof content === "string" ? content : await encoded(content));
    this.inputs.set(name, new Blob([content]));
    this.places.set(name, field);
    return name;
  }

  /**
   * The command's JSON, or its text in another `format`.
   * @param {string} command
   * @param {Flags} flags
   * @param {Blame & {into?: string}} options The text is kept as the file `into`.
   * @returns {Promise<any>}
   */
  async ask(command, flags, { into = "", ...blame } = {}) {
    const given = Object.entries(flags).filter(([, value]) => value.length > 0);
    const words = given.flatMap(([key, value]) =>
      [value].flat().flatMap((one) => (key === positional[command] ? [one] : [`--${key}`, one])),
    );
    this.commands.add(
      ["fabricast", command, ...words].map(quoted).join(" ") + (into && ` > ${quoted(into)}`),
    );
    // A plan names further files inside.
    const files = [...this.files].filter(([name]) => command === "plan" || words.includes(name));
    const body = JSON.stringify({ ...Object.fromEntries(given), files: Object.fromEntries(files) });
    const text = await this.post(command, body, blame);
    if (into) this.files.set(into, text);
    if (flags.format) return text;
    const answer = JSON.parse(text);
    for (const warning of answer.warnings) this.warnings.add(warning);
    for (const [name, content] of Object.entries(answer.output_files ?? {}))
      this.files.set(name, content);
    return answer;
  }

  /** @param {string} command @param {string} body @param {Blame} blame @returns {Promise<string>} */
  async post(command, body, blame) {
    const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(command + body));
    const key = new Uint8Array(digest).join();
    this.signal.throwIfAborted();
    const known = answers.get(key);
    if (known !== undefined) return known;

    const poll = setInterval(() => this.showProgress().catch(() => this.onProgress(0, 0)), 400);
    const headers = { ...job, "Content-Type": "application/json" };
    const response = await fetch(`/api/${command}`, {
      method: "POST",
      headers,
      body,
      signal: this.signal,
    })
      .catch(() => {
        throw new Error(
          "The server does not answer. Start fabricast serve again, on the same port.",
        );
      })
      .finally(() => clearInterval(poll));
    const text = await response.text();
    // An older request overtook this one on the way.
    if (response.status === 409) return this.post(command, body, blame);
    if (!response.ok) throw this.errorOf(JSON.parse(text), blame);
    answers.set(key, text);
    if (answers.size > mostAnswers) answers.delete([...answers.keys()][0]);
    return text;
  }

  async showProgress() {
    const { done, total } = await (
      await fetch("/progress", { headers: job, signal: this.signal })
    ).json();
    this.onProgress(done, total);
  }

  /** @param {{error: string, kind: string}} refusal @param {Blame} blame */
  errorOf({ error, kind }, { field, remedies = {} }) {
    if (kind === "does_not_fit") return new FieldError("model", error);
    if (kind !== "input" && kind !== "limit") return new Error(error);
    const flag = / (--[\w-]+)/.exec(error)?.[1] ?? "";
    if (flag in remedies) {
      const [remedy, advice] = remedies[flag];
      return new FieldError(remedy, error.replace(/; [^;]* --.*/s, `; ${advice}`));
    }
    const [place] = [...this.places.keys()]
      .filter((it) => error.startsWith(`${it}:`) || error.startsWith(`${it} `))
      .sort((a, b) => b.length - a.length);
    const rest =
      place && error.startsWith(`${place}: `) && !this.files.has(place)
        ? error.slice(place.length + 2)
        : error;
    return new FieldError(this.places.get(place) ?? field ?? this.places.get(flag) ?? "", rest);
  }
}
