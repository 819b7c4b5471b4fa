// The page's state is its address: the fields that differ from the opening comparison.
// A dropped file stays in the browser's storage, and the address names it by its digest.

/** @type {Record<string, string>} */
const opening = {
  view: "speed",
  latency: "tpot_ms",
  fabric0: "dual-switch-144",
  fabric1: "single-hop-320",
  model: "llama-3.1-70b",
  weights: "fp8",
  input: "3500",
  output: "500",
  concurrency: "1,2,4,8,16,32,64,128",
  price0: "128000",
  price1: "136000",
  ttft: "4 s",
  tpot: "50 ms",
  lifetime_years: "4",
  utilisation: "0.6",
  electricity_per_kwh: "0.15",
  measured: "0",
};

export class State {
  /** @param {string} hash */
  constructor(hash) {
    this.changes = new URLSearchParams(hash.slice(1));
  }

  /** As it was typed. @param {string} field */
  typed(field) {
    return this.changes.get(field) ?? opening[field] ?? "";
  }

  /** @param {string} field */
  get(field) {
    return this.typed(field).trim();
  }

  /** The address of this state with other values. @param {Record<string, string>} values */
  hashWith(values) {
    const changes = new URLSearchParams(this.changes);
    for (const [field, value] of Object.entries(values)) {
      if (value === (opening[field] ?? "")) changes.delete(field);
      else changes.set(field, value);
    }
    return `#${changes}`;
  }

  /** Whether it still compares what the page opens on. */
  isOpening() {
    return [...this.changes.keys()].every((field) => field === "view" || field === "latency");
  }

  /** The numbers of the fabrics that are compared. */
  slots() {
    return [0, 1, 2].filter((slot) => slot < 2 || this.get(`fabric${slot}`));
  }

  /** The files that were dropped on a field. @param {string} field */
  files(field) {
    return this.get(field)
      .split("\n")
      .filter(Boolean)
      .map((reference) => {
        const [digest, name = ""] = reference.split("/");
        return { reference, digest, name };
      });
  }
}

/** Keeps a file, and returns what stands for it in the address. @param {File} file */
export async function store(file) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  const digest = Array.from(hash.slice(0, 10), (byte) => byte.toString(16).padStart(2, "0")).join(
    "",
  );
  await (await caches.open("files")).put(`/files/${digest}`, new Response(file));
  return `${digest}/${file.name.replace(/\n/g, " ")}`;
}

/** Null if another browser or port holds it. @param {string} digest */
export async function stored(digest) {
  const response = await (await caches.open("files")).match(`/files/${encodeURIComponent(digest)}`);
  return response ? response.blob() : null;
}
