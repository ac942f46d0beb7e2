// Takes the results from jest's runCLI, which leaves the project's reporters alone and also reaches react-scripts.
const record = require("./record.cjs");

const FAILING = require.resolve("./jest-failing.cjs");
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

exports.loaded = (request, core) => {
  if (request !== "@jest/core") return undefined;
  async function runCLI(argv, projects) {
    if (!record.wanted() || argv.listTests || argv.showConfig || argv.clearCache) return core.runCLI(argv, projects);
    const run = record.open("jest");
    require(FAILING);
    process.execArgv.push(`--require=${FAILING}`); // for jest's workers
    const ran = await core.runCLI({ ...argv, watch: false, watchAll: false, bail: 0 }, projects);
    const { testResults, numTotalTestSuites, wasInterrupted } = ran.results;
    const found = testResults.flatMap(lines);
    if (wasInterrupted || testResults.length < numTotalTestSuites) found.push(record.stoppedEarly("jest"));
    run.close(found);
    return ran;
  }
  return { __esModule: true, ...core, runCLI };
};
