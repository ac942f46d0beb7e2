// Writes one run of a runner as JSON lines, as record.py does.
const fs = require("fs");
const path = require("path");

const FOLDER = "DONEWHEN_RUNS";

exports.wanted = (env = process.env) => FOLDER in env;

function newFile(runner, env) {
  const file = path.join(env[FOLDER], `${Date.now()}000000-${process.pid}.${runner}`);
  fs.writeFileSync(file, "");
  return file;
}

// Leaves an unfinished record until the returned function is called, as the project's code may exit when loaded.
exports.loading = (runner) => {
  const file = newFile(`loading.${runner}`, process.env);
  return () => fs.rmSync(file, { force: true });
};

exports.stoppedEarly = (subject) => ({ error: `${subject} stopped before it had run every test` });

// Frees `env` of the hooks until the run is closed, so that a runner which the tests start records nothing.
exports.open = (runner, env = process.env) => {
  const file = newFile(runner, env);
  const hooked = {};
  for (const [name, added] of Object.entries(JSON.parse(env.DONEWHEN_ADDED))) {
    if (!(name in env)) continue;
    hooked[name] = env[name];
    env[name] = env[name].split(`${added}:`).join("").split(added).join("");
    if (!env[name].trim()) delete env[name];
  }
  const close = (lines) => {
    Object.assign(env, hooked);
    fs.writeFileSync(file, exports.text(lines));
  };
  return { file, close };
};

exports.text = (lines) => [...lines, { end: true }].map((line) => JSON.stringify(line) + "\n").join("");

exports.test = (file, titles, result, message = "") => ({
  file,
  name: titles.join(" > "),
  function: titles[titles.length - 1],
  result,
  message,
});

exports.unloaded = (file, message) => ({ file, name: "[load failed]", stands_for: file, result: "failed", message });

exports.message = (error) => String((error && error.message) || error || "");
