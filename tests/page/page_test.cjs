// The page's main jobs, in headless Chromium. With SCREENSHOTS=DIR it also saves each view there.
const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { chromium } = require("playwright-core");

const program = process.env.FABRICAST;
const example = (name) => path.join(__dirname, "../../examples", name);
const laptop = { width: 1366, height: 768 };
const phone = { width: 375, height: 740 };
/** A load that is quick to simulate. */
const small = "model=qwen3-32b&input=500&output=50&concurrency=1,32";
let server, address, browser;

before(async () => {
  server = spawn(program, ["serve", "--time-limit", "300"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  [address] = String(await once(server.stdout, "data")).split("\n");
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], {
    encoding: "utf8",
  }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});

after(async () => {
  await browser?.close();
  server.kill();
});

/** Fails on any script error, and on any request that is not for the server. */
function pageTest(name, hash, body, viewport = laptop) {
  test(name, async () => {
    const page = await browser.newPage({ viewport });
    const faults = [];
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (it) => /Content Security/.test(it.text()) && faults.push(it.text()));
    page.on("request", (it) => it.url().includes(address.slice(0, -1)) || faults.push(it.url()));
    await page.goto(`${address}#${hash}`);
    await answered(page);
    await body(page);
    assert.deepEqual(faults, []);
    await page.close();
  });
}

const answered = (page) => page.locator("body[aria-busy=false]").waitFor();
const field = (page, name) => page.locator(`[name=${name}]`);
const textOf = (page, selector) => page.locator(selector).innerText();

async function set(page, name, value) {
  const control = field(page, name);
  await ((await control.evaluate((it) => it.options))
    ? control.selectOption(value)
    : control.fill(value));
  await answered(page);
}

async function drop(page, name, file, content = fs.readFileSync(example(file))) {
  const dataTransfer = await page.evaluateHandle(
    ([fileName, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], fileName));
      return transfer;
    },
    [path.basename(file), [...content]],
  );
  const previous = page.url();
  await field(page, name).dispatchEvent("drop", { dataTransfer });
  await page.waitForURL((url) => url.href !== previous);
  await answered(page);
}

async function open(page, view) {
  await page.locator("nav").getByRole("link", { name: view }).click();
  await page.locator(`#${view.toLowerCase()}`).waitFor({ state: "attached" });
  await page.locator("nav [aria-current]", { hasText: view }).waitFor();
  await answered(page);
}

async function downloaded(page, link) {
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return fs.readFileSync(await download.path());
}

/** Runs the commands that the view shows, on the files that it offers; the last one's JSON. */
async function fromTerminal(page) {
  const cwd = fs.mkdtempSync(path.join(os.tmpdir(), "fabricast-"));
  for (const link of await page.locator("#commands a").all()) {
    fs.writeFileSync(path.join(cwd, await link.innerText()), await downloaded(page, link));
  }
  const lines = (await textOf(page, "#commands pre")).split("\n");
  const script = `{\n:\n${lines.slice(0, -1).join("\n")}\n} >/dev/null\n${lines.at(-1)} --format json`;
  const env = { ...process.env, PATH: `${path.dirname(program)}:${process.env.PATH}` };
  const output = execFileSync("sh", ["-ec", script], { cwd, env, stdio: "pipe" });
  fs.rmSync(cwd, { recursive: true });
  return JSON.parse(output);
}

const plotted = (page, view) =>
  page
    .locator(`#${view} canvas`)
    .first()
    .evaluate((canvas) => window.Chart.getChart(canvas).data.datasets.map(({ data }) => data));

async function assertChartMatchesCommands(page) {
  const { results } = await fromTerminal(page);
  const datasets = await plotted(page, "speed");
  const points = datasets.filter((_, index) => index % 2 === 0).flat();
  assert.deepEqual(
    points.map(({ x, y }) => [x, y]),
    results.map((row) => [row.tpot_ms, row.output_tok_s]),
  );
  assert.equal(datasets[1][1].y, results[0].output_tok_s_high);
}

pageTest("it opens on the Astera comparison, answered", "", async (page) => {
  assert.match(await textOf(page, "#speed-answer h2"), /Astera/);
  assert.match(await textOf(page, "#speed-answer .verdict"), /single-hop-320/);
  assert.match(await textOf(page, "#speed-claims"), /A largest gain of 89%/);
  assert.match(await textOf(page, "#commands"), /fabricast compare astera/);
  await photograph(page, "opening");
});

pageTest("a pasted dump is drawn, changed and compared", small, async (page) => {
  await set(page, "fabric2", "dump");
  await set(page, "dump2", fs.readFileSync(example("smi-topo.txt"), "utf8"));
  assert.match(await textOf(page, "[name=gpu2] + .error"), /does not name its GPUs; choose/);
  await set(page, "gpu2", "rtx-pro-6000-server");
  const drawing = async (slot) =>
    decodeURIComponent(await page.locator(`#drawing${slot} img`).getAttribute("src"));
  assert.match(await drawing(2), /gpu7.*Busiest link/s);
  const unchanged = await drawing(0);
  await set(page, "lanes0", "4");
  assert.notEqual(await drawing(0), unchanged);
  assert.match(await drawing(0), /Busiest link[^<]*(sw\d-&gt;cpu\d|cpu\d-&gt;sw\d)/);
  await photograph(page, "dump");
  await open(page, "Speed");
  assert.equal((await plotted(page, "speed")).length, 6);
  await assertChartMatchesCommands(page);
});

pageTest("a config and a request log are dropped in, and survive a reload", small, async (page) => {
  await drop(page, "config", "models/config.json");
  const log = Buffer.from(`\ufeff${fs.readFileSync(example("requests.csv"))}`, "utf16le");
  await drop(page, "requests", "it's mine.csv", log);
  await page.reload();
  await answered(page);
  assert.match(await textOf(page, "#commands"), /--model my-model.json .*--requests 'it/);
  await assertChartMatchesCommands(page);
  await photograph(page, "dropped");
  await page.getByRole("button", { name: "Remove config.json", exact: true }).click();
  await answered(page);
  assert.match(await textOf(page, "#commands"), /--model qwen3-32b/);
});

pageTest("prices decide, and Back undoes them", `${small}&view=cost`, async (page) => {
  const winner = () => textOf(page, "#cost-answer td >> nth=0");
  const first = await winner();
  const price = first === "dual-switch-144" ? "price0" : "price1";
  await set(page, price, "$900,000");
  assert.notEqual(await winner(), first);
  const { results } = await fromTerminal(page);
  assert.equal(results[1].price, 900_000);
  assert.ok((await textOf(page, "#cost-answer .verdict p >> nth=0")).includes(results[0].fabric));
  const launch = await downloaded(page, page.getByRole("link", { name: "Download launch.sh" }));
  assert.equal(String(launch).trim(), results[0].launch);
  const breakEven = Math.round(results[1].break_even_price).toLocaleString("en");
  assert.ok((await textOf(page, "#cost-answer table >> nth=0")).includes(breakEven));
  const table = await textOf(page, "#cost-answer table >> nth=0");
  await set(page, price, "900.000,00 €");
  assert.equal(await textOf(page, "#cost-answer table >> nth=0"), table);
  await page.goBack();
  await answered(page);
  assert.equal(await winner(), first);
  assert.doesNotMatch(await field(page, price).inputValue(), /900/);
});

pageTest("a log narrows the bars", "concurrency=32&view=calibrate", async (page) => {
  await drop(page, "logs", "calibration/all_reduce.log");
  const [[earlier], [later]] = await plotted(page, "calibrate");
  assert.ok(later[1] / later[0] < earlier[1] / earlier[0]);
  await photograph(page, "calibrated");
  await open(page, "Speed");
  await assertChartMatchesCommands(page);
});

pageTest(
  "a serving result calibrates the model that is chosen",
  "model=qwen3-32b&tp=4&concurrency=32&served=here&view=calibrate",
  async (page) => {
    await drop(page, "logs", "calibration/vllm-bench.txt");
    assert.match(await textOf(page, "#commands"), /calibrate vllm-bench.txt .*--model qwen3-32b/);
    const [[earlier], [later]] = await plotted(page, "calibrate");
    assert.ok(later[1] / later[0] < earlier[1] / earlier[0]);
  },
);

pageTest(
  "the report, a fabric file and a launch command download",
  `${small}&level0=sys&view=download`,
  async (page) => {
    const text = async (name) =>
      String(await downloaded(page, page.getByRole("link", { name }).first()));
    assert.match(await text("Download the report"), /<html.*dual-switch-144-changed/s);
    assert.match(await text("Download dual-switch-144-changed.toml"), /p2p_level = .sys/);
    assert.match(await text("Download the launch command"), /NCCL_P2P_LEVEL=SYS.*vllm serve/s);
  },
);

pageTest("an error stands beside its field, which keeps what was typed", small, async (page) => {
  for (const [view, name, typed, words] of [
    ["Speed", "input", "many", /many/],
    ["Speed", "tp", "3", /3/],
    ["Wiring", "set1", "pcie.p2q=false", /did you mean/],
    ["Wiring", "uplinks0", "99", /lanes|99/],
    ["Cost", "price1", "<img src=x>", /<img src=x>/],
    ["Cost", "tpot", "fast", /fast/],
  ]) {
    await open(page, view);
    const good = await field(page, name).inputValue();
    await set(page, name, typed);
    assert.match(await textOf(page, `[name=${name}][aria-invalid] + .error`), words);
    assert.equal(await field(page, name).inputValue(), typed);
    await photograph(page, `error-${name}`);
    await set(page, name, good);
    assert.equal(await page.locator(".error, main img[src=x]").count(), 0);
  }
});

pageTest("a slow answer shows progress, and never overwrites a newer one", small, async (page) => {
  const held = new Promise((resolve) => page.route("**/api/compare", resolve, { times: 1 }));
  await field(page, "input").fill("111");
  const route = await held;
  const response = await route.fetch();
  assert.ok(await page.locator("progress").isVisible());
  await set(page, "input", "222");
  await route.fulfill({ response });
  await page.waitForTimeout(200);
  assert.match(await textOf(page, "#speed-answer"), /222\/50/);
  assert.ok(await page.locator("progress").isHidden());
});

pageTest("the keyboard reaches every view and field", `${small}&view=wiring`, async (page) => {
  const shown = await page
    .locator("nav a, [name]:visible")
    .evaluateAll((all) => all.map((it) => it.name || it.dataset.view));
  const reached = new Set();
  for (let presses = 0; presses < shown.length + 10; ++presses) {
    await page.keyboard.press("Tab");
    reached.add(
      await page.evaluate(() => document.activeElement.name || document.activeElement.dataset.view),
    );
  }
  assert.deepEqual(
    shown.filter((name) => !reached.has(name)),
    [],
  );
  await page.getByRole("link", { name: "Speed" }).press("Enter");
  await page.locator("#speed canvas").waitFor();
});

async function photograph(page, name) {
  if (process.env.SCREENSHOTS) {
    await page.screenshot({
      path: path.join(process.env.SCREENSHOTS, `${name}.png`),
      fullPage: true,
    });
  }
}

for (const [name, viewport] of Object.entries({ laptop, phone })) {
  pageTest(
    `every view fits a ${name}`,
    small,
    async (page) => {
      for (const view of ["Speed", "Wiring", "Cost", "Calibrate", "Download"]) {
        await open(page, view);
        assert.ok(await page.locator("#trouble").isHidden());
        assert.match(await textOf(page, "#commands"), /^fabricast /);
        assert.equal(
          await page.evaluate(() => document.documentElement.scrollWidth),
          viewport.width,
        );
        await photograph(page, `${name}-${view}`);
      }
    },
    viewport,
  );
}
