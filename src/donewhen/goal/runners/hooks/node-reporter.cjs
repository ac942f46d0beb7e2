const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const { leftEarly } = require("./node-exits.cjs");
const record = require("./record.cjs");

// It writes the file itself, since --test-force-exit may cut off what a reporter yields.
function write(lines) {
  const unloaded = lines.map((line) => line.stands_for);
  const cutShort = leftEarly().filter((file) => !unloaded.includes(file));
  const destination = process.execArgv.findLast((arg) => arg.startsWith("--test-reporter-destination="));
  fs.writeFileSync(destination.replace(/^.*?=/, ""), record.text([...lines, ...cutShort.map(record.stoppedEarly)]));
}

module.exports = async function* (events) {
  const lines = [];
  const titles = [];
  const tested = new Set();
  const stderr = new Map();
  for await (const { type, data } of events) {
    const file = data?.file?.startsWith("file:") ? fileURLToPath(data.file) : path.resolve(data?.file ?? "");
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") stderr.set(file, ((stderr.get(file) ?? "") + data.message).slice(-10000));
    // The plan of the whole run comes after its last test. With --test-force-exit, node 20 never ends the events.
    if (type === "test:plan" && data.nesting === 0 && !data.file) write(lines);
    if (type !== "test:pass" && type !== "test:fail") continue;

    const error = data.details?.error;
    const message = record.message(error?.cause ?? error);
    const bySubtests = error?.failureType === "subtestsFailed";
    const idle = [data.skip, data.todo, type === "test:pass" && data.expectFailure].some((mark) => mark !== undefined && mark !== false);
    if (data.nesting === 0 && path.resolve(data.name) === file && (data.line ?? 1) === 1) {
      // Node makes up a test for a file that has none, or that fails outside them.
      const cause = stderr.get(file)?.match(/^\w*Error\b.*/m)?.[0] ?? message;
      if (error && !bySubtests) lines.push(tested.has(file) ? { error: `${file}: ${cause}` } : record.unloaded(file, cause));
    } else if (data.details?.type === "suite") {
      if (error && !bySubtests && !idle) lines.push({ error: `${file}: ${data.name}: ${message}` });
    } else {
      const passed = data.details?.attempt ? "flaky" : "passed";
      const result = idle ? "skipped" : type === "test:fail" ? "failed" : passed;
      const line = record.test(file, [...titles.slice(0, data.nesting), data.name], result, message);
      lines.push({ ...line, by_subtests: bySubtests });
      tested.add(file);
    }
  }
  write(lines);
};
