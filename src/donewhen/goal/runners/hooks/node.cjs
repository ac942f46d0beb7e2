// Adds a reporter to `node --test`, whether the shim on PATH starts it or a program such as tsx does.
const children = require("child_process");
const fs = require("fs");
const path = require("path");
const record = require("./record.cjs");
const selection = require("./selection.cjs");

const SHIMS = path.join(__dirname, "..", "bin");
const { spawnSync } = children;

// Returns the options that take a value, which differ from one release of node to the next.
function optionsWithValues(program, env) {
  const help = spawnSync(program, ["--help"], { env: { ...env, NODE_OPTIONS: "" }, encoding: "utf8" }).stdout ?? "";
  return [...help.matchAll(/^ +((?:-[\w-]+, )*-[\w-]+)=/gm)].flatMap((match) => match[1].split(", "));
}

// Returns the options that leave only the selected tests. `given` is the text of the project's own options.
function narrowing(given) {
  const { files, pattern } = selection.byName();
  // A second pattern would add tests to the project's, and node holds a subtest to the pattern as well as its parent.
  const hasSubtests = (file) => fs.existsSync(file) && /\.test\s*\(/.test(fs.readFileSync(file, "utf8"));
  const canName = pattern && !given.includes("--test-name-pattern") && !files.some(hasSubtests);
  selection.applied();
  return [`--require=${path.join(__dirname, "node-selection.cjs")}`, ...(canName ? [`--test-name-pattern=${pattern}`] : [])];
}

// Returns the arguments to run with, and may change `env`.
function withReporter(program, args, env) {
  if (path.basename(program) !== "node" || !record.wanted(env) || !args.includes("--test")) return args;
  const takeValues = optionsWithValues(program, env);
  let end = args.findIndex((arg, n) => arg === "--" || !(arg.startsWith("-") || takeValues.includes(args[n - 1])));
  if (end < 0) end = args.length;
  const options = args.slice(0, end).filter((arg) => arg !== "--watch");
  if (!options.includes("--test")) return args;

  const given = [...options, env.NODE_OPTIONS].join(" ");
  if (!/--test-reporter[ =]/.test(given)) options.push("--test-reporter=spec");
  if (!given.includes("--test-reporter-destination")) options.push("--test-reporter-destination=stdout");
  if (selection.exists) options.push(...narrowing(given));
  options.push(`--require=${path.join(__dirname, "node-exits.cjs")}`);
  options.push(`--test-reporter=${path.join(__dirname, "node-reporter.cjs")}`);
  options.push(`--test-reporter-destination=${record.open("node", env).file}`);
  return [...options, ...args.slice(end)];
}

exports.start = () => {
  const { spawn } = children.ChildProcess.prototype;
  children.ChildProcess.prototype.spawn = function (options) {
    const env = Object.fromEntries((options.envPairs ?? []).map((pair) => pair.split(/=(.*)/s, 2)));
    if (!record.wanted(env)) return spawn.call(this, options);
    // yarn and version managers put a node of their own first.
    env.PATH &&= [SHIMS, ...env.PATH.split(":").filter((folder) => folder !== SHIMS)].join(":");
    options.args = [options.args[0], ...withReporter(options.file, options.args.slice(1), env)];
    options.envPairs = Object.entries(env).map((pair) => pair.join("="));
    return spawn.call(this, options);
  };
  for (const name of ["spawnSync", "execFileSync"]) {
    const original = children[name];
    children[name] = (program, args, options) => {
      if (!Array.isArray(args) || !args.includes("--test")) return original(program, args, options);
      const env = { ...(options?.env ?? process.env) };
      return original(program, withReporter(program, args, env), { ...options, env });
    };
  }
};
