// `node --test` runs each file in a process of its own. This ends that process at once if its file is not selected.
const selection = require("./selection.cjs");

if (process.env.NODE_TEST_CONTEXT && require("worker_threads").isMainThread) {
  process.execArgv = process.execArgv.filter((arg) => !arg.endsWith(__filename)); // a test's own children must run
  if (!selection.holdsFile(process.argv[1] ?? "")) process.exit(0);
}
