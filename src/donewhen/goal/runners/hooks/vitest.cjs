// Adds a reporter to vitest's command line, and turns watching off.
const path = require("path");
const { pathToFileURL } = require("url");
const record = require("./record.cjs");
const selection = require("./selection.cjs");

const RUNS_NO_TESTS = ["list", "bench", "init", "--help", "-h", "--version", "-v"];
// Vite may refuse to load a file outside the project, but it leaves a data URL to Node.
const SOURCE = `export { default } from "${pathToFileURL(path.join(__dirname, "vitest-reporter.mjs"))}"`;
const REPORTER = `data:text/javascript;base64,${Buffer.from(SOURCE).toString("base64")}`;

exports.start = (main) => {
  if (!/\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/.test(main)) return;
  const given = process.argv.slice(2);
  if (RUNS_NO_TESTS.includes(given[0])) return;
  const dropped = (arg, n) => /^(-w|--watch|--run|--bail)(=|$)/.test(arg) || given[n - 1] === "--bail";
  const args = given.filter((arg, n) => !dropped(arg, n));
  if (["watch", "dev"].includes(args[0])) args[0] = "run";

  const namesReporters = args.some((arg) => /^--reporters?(=|$)/.test(arg));
  const added = ["--run", "--bail=0", `--reporter=${REPORTER}`];
  if (!namesReporters) added.push("--reporter=default");
  args.splice(args.includes("--") ? args.indexOf("--") : args.length, 0, ...added);
  process.argv.splice(2, Infinity, ...args);
  globalThis[Symbol.for("donewhen.vitest")] = { record, selection, run: record.open("vitest"), main, namesReporters };
};
