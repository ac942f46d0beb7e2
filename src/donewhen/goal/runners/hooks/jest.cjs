// Takes the results from jest's runCLI, which leaves the project's reporters alone and also reaches react-scripts.
const record = require("./record.cjs");
const selection = require("./selection.cjs");

const CIRCUS = require.resolve("./jest-circus.cjs");
const RESULTS = { passed: "passed", failed: "failed" };
const withoutStack = (message) => message.replace(/\n\s+at .*/g, "");

function lines(suite) {
  const file = suite.testFilePath;
  const found = suite.testResults.map((test) => {
    let result = RESULTS[test.status] || "skipped";
    if (result === "passed" && test.invocations > 1) result = "flaky";
    if (result !== "failed" && test.failing) result = "skipped";
    const message = result === "failed" ? withoutStack(test.failureMessages.join("\n")) : "";
    return record.test(file, [...test.ancestorTitles, test.title], result, message);
  });
  if (!suite.testExecError) return found;
  const message = withoutStack(record.message(suite.testExecError.message || suite.failureMessage));
  return [...found, found.length ? { error: `${file}: ${message}` } : record.unloaded(file, message)];
}

// Has jest find only the selected files, and returns the options that keep it from failing for the others' absence.
function narrow({ SearchSource }, argv) {
  if (!selection.exists) return {};
  const { getTestPaths } = SearchSource.prototype;
  SearchSource.prototype.getTestPaths = async function (...args) {
    const found = await getTestPaths.apply(this, args);
    // Shards are cut from what is found, so with fewer files this one could get another's.
    return argv.shard ? found : { ...found, tests: found.tests.filter((test) => selection.holdsFile(test.path)) };
  };
  selection.applied();
  return { passWithNoTests: true, coverageThreshold: "{}" };
}

exports.loaded = (request, core) => {
  if (request !== "@jest/core") return undefined;
  async function runCLI(argv, projects) {
    if (!record.wanted() || argv.listTests || argv.showConfig || argv.clearCache) return core.runCLI(argv, projects);
    const run = record.open("jest");
    require(CIRCUS);
    process.execArgv.push(`--require=${CIRCUS}`); // for jest's workers
    const ran = await core.runCLI({ ...argv, ...narrow(core, argv), watch: false, watchAll: false, bail: 0 }, projects);
    const { testResults, numTotalTestSuites, wasInterrupted } = ran.results;
    const found = testResults.flatMap(lines);
    if (wasInterrupted || testResults.length < numTotalTestSuites) found.push(record.stoppedEarly("jest"));
    run.close(found);
    return ran;
  }
  return { __esModule: true, ...core, runCLI };
};
