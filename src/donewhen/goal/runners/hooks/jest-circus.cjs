// Runs where jest runs each file, in its workers too. It skips the tests that are not selected, and marks the results
// of `test.failing`, which jest 28 and 29 report as plain passes.
const Module = require("module");
const selection = require("./selection.cjs");

process.execArgv = process.execArgv.filter((arg) => !arg.endsWith(__filename));

const titles = (block) => (block.parent ? [...titles(block.parent), block.name] : []);

function skipUnselected(block, file) {
  for (const part of block.children) {
    if (part.children) skipUnselected(part, file);
    else if (!selection.holds(file, part.name)) part.mode = "skip";
  }
}

function marking(runFile) {
  return async (globalConfig, config, environment, runtime, testPath, ...rest) => {
    const failing = new Set();
    const handle = environment.handleTestEvent;
    environment.handleTestEvent = function (event, state) {
      if (event.name === "run_start" && selection.exists) skipUnselected(state.rootDescribeBlock, testPath);
      if (event.name === "test_start" && event.test.failing) failing.add(JSON.stringify(titles(event.test)));
      return handle?.call(this, event, state);
    };
    const file = await runFile(globalConfig, config, environment, runtime, testPath, ...rest);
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
