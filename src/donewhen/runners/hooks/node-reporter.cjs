const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const { leftEarly } = require("./node-exits.cjs");
const record = require("./record.cjs");

module.exports = async function* (events) {
  const lines = [];
  const titles = [];
  const tested = new Set();
  const stderr = new Map();
  for await (const { type, data } of events) {
    const file = data?.file?.startsWith("file:") ? fileURLToPath(data.file) : path.resolve(data?.file ?? "");
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") stderr.set(file, ((stderr.get(file) ?? "") + data.message).slice(-10000));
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
  const unloaded = lines.map((line) => line.stands_for);
  for (const file of leftEarly()) if (!unloaded.includes(file)) lines.push(record.stoppedEarly(file));
  // What is yielded goes through a stream, which --test-force-exit may cut off.
  const destination = process.execArgv.findLast((arg) => arg.startsWith("--test-reporter-destination="));
  fs.writeFileSync(destination.replace(/^.*?=/, ""), record.text(lines));
};
