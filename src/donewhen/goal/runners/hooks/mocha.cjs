// Listens to mocha's runner, which leaves the project's one reporter alone.
const fs = require("fs");
const record = require("./record.cjs");
const selection = require("./selection.cjs");

const ADAPTED = Symbol("adapted");

exports.start = (main) => {
  if (!/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.c?js)$/.test(main)) return;
  const args = process.argv.slice(2).filter((arg) => !["-w", "--watch"].includes(arg));
  if (fs.existsSync(main.replace(/\/(bin|lib\/cli)\/[^/]+$/, "/lib/cli"))) args.unshift("--no-watch"); // since mocha 6
  process.argv.splice(2, Infinity, ...args);
};

exports.loaded = (request, Mocha) => {
  if (!/mocha(\.c?js)?$/.test(request) || !Mocha?.prototype?.loadFiles || Mocha.prototype[ADAPTED]) return;
  const { loadFilesAsync, run } = Mocha.prototype;
  Mocha.prototype[ADAPTED] = true;

  // Left alone, mocha runs nothing once one file fails to load.
  async function loadEach(...args) {
    if (!record.wanted()) return loadFilesAsync.apply(this, args);
    const files = this.bail(false).files;
    const loaded = record.loading("mocha");
    for (const file of files) {
      this.files = [file];
      await loadFilesAsync.apply(this, args).catch((error) => {
        const test = new Mocha.Test(`loads ${file}`, () => Promise.reject(error));
        test.retries = () => 0;
        this.suite.addTest(Object.assign(test, { file, unloaded: true }));
      });
    }
    this.files = files;
    loaded();
  }
  if (loadFilesAsync) Mocha.prototype.loadFilesAsync = loadEach;

  Mocha.prototype.run = function (...args) {
    if (!record.wanted()) return run.apply(this, args);
    if (selection.exists) narrow(this);
    const recorded = record.open("mocha");
    return listen(run.apply(this.bail(false), args), recorded);
  };
};

// Leaves only the selected tests. Every file has been loaded, since that can affect any test.
function narrow(mocha) {
  const stays = (test) => (test.unloaded ? selection.holdsFile(test.file) : selection.holds(test.file, test.title));
  const prune = (suite) => {
    suite.tests = suite.tests.filter(stays);
    suite.suites.forEach(prune);
  };
  prune(mocha.suite);
  if (mocha.options.parallel) mocha.files = mocha.files.filter(selection.holdsFile); // its workers load them
  mocha.options.failZero = false;
  selection.applied();
}

function listen(runner, recorded) {
  const lines = new Map();
  const note = (test, result, message) => {
    const line = record.test(test.file, test.titlePath(), result, message);
    lines.set(test.retriedTest?.() ?? test, test.unloaded ? record.unloaded(test.file, message) : line);
  };
  runner.on("pass", (test) => note(test, test.currentRetry() ? "flaky" : "passed"));
  runner.on("pending", (test) => note(test, "skipped"));
  runner.on("fail", (failed, error) => {
    const message = record.message(error);
    if (failed.type === "test") return note(failed, "failed", message);
    // A hook that fails keeps the rest of its suite from running.
    const before = lines.size;
    failed.parent?.eachTest?.((test) => lines.has(test) || note(test, "failed", `${failed.title}: ${message}`));
    if (lines.size === before) lines.set(failed, { error: `${failed.title}: ${message}` });
  });
  return runner.prependOnceListener("end", () => {
    const found = [...lines.values()];
    const unreported = runner.total > found.filter((line) => !line.error).length;
    recorded.close(unreported ? [...found, record.stoppedEarly("mocha")] : found);
  });
}
