// The shim runs this in place of `node --test`, so that node.cjs sees the arguments before node does.
const { status } = require("child_process").spawnSync(process.execPath, process.argv.slice(2), { stdio: "inherit" });
process.exit(status ?? 1);
