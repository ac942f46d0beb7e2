// Required by every node in the command. It acts only in a test runner, or where one is started.
const fs = require("fs");
const Module = require("module");
const record = require("./record.cjs");

if (record.wanted() && require("worker_threads").isMainThread) {
  const adapters = ["jest", "mocha", "vitest", "node"].map((name) => require(`./${name}.cjs`));
  const main = fs.existsSync(process.argv[1] || "") ? fs.realpathSync(process.argv[1]) : "";
  for (const adapter of adapters) adapter.start?.(main);

  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    return adapters.reduce((exported, adapter) => adapter.loaded?.(request, exported) ?? exported, loaded);
  };
}
