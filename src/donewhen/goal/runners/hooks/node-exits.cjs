// `node --test` runs each file in a process of its own, and takes an exit 0 in mid-run for a pass.
// So each such process keeps a note of its file, and removes it only if it comes to its end.
const fs = require("fs");
const path = require("path");

const notesOf = (runner) => path.join(__dirname, "..", `running-${runner}`);

// Returns the files whose processes did not come to their end. It is called in the runner's own process.
exports.leftEarly = () => {
  const folder = notesOf(process.pid);
  if (!fs.existsSync(folder)) return [];
  return fs.readdirSync(folder).map((name) => fs.readFileSync(path.join(folder, name), "utf8"));
};

process.execArgv = process.execArgv.filter((arg) => !process.env.NODE_TEST_CONTEXT || !arg.endsWith(__filename));

if (process.env.NODE_TEST_CONTEXT && require("worker_threads").isMainThread) {
  const note = path.join(notesOf(process.ppid), String(process.pid));
  fs.mkdirSync(path.dirname(note), { recursive: true });
  fs.writeFileSync(note, path.resolve(process.argv[1] ?? ""));

  const { rmSync } = fs; // before a test can mock it
  const { exit } = process;
  let wasCalled = false;
  process.exit = function (...args) {
    const caller = String(new Error().stack).split("\n")[2] ?? "";
    wasCalled ||= !caller.includes("node:internal/"); // node itself exits under --test-force-exit
    return exit.apply(this, args);
  };
  process.on("exit", () => wasCalled || rmSync(note, { force: true }));
}
