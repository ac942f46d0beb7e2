// Marks the results of `test.failing`, which jest 28 and 29 report as plain passes. It runs in jest's workers too.
const Module = require("module");

process.execArgv = process.execArgv.filter((arg) => !arg.endsWith(__filename));

const titles = (block) => (block.parent ? [...titles(block.parent), block.name] : []);

function marking(runFile) {
  return async (globalConfig, config, environment, ...rest) => {
    const failing = new Set();
    const handle = environment.handleTestEvent;
    environment.handleTestEvent = function (event, ...more) {
      if (event.name === "test_start" && event.test.failing) failing.add(JSON.stringify(titles(event.test)));
      return handle?.call(this, event, ...more);
    };
    const file = await runFile(globalConfig, config, environment, ...rest);
    for (const test of file.testResults) {
      test.failing ??= failing.has(JSON.stringify([...test.ancestorTitles, test.title]));
    }
    return file;
  };
}

const load = Module._load;
Module._load = function (request) {
  const loaded = load.apply(this, arguments);
  if (!/jest-circus\/(build\/)?runner(\.js)?$/.test(request)) return loaded;
  return typeof loaded === "function" ? marking(loaded) : { __esModule: true, default: marking(loaded.default) };
};
