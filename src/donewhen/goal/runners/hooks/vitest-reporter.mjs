import fs from "node:fs";
import path from "node:path";

const { record, selection, run, main, namesReporters } = globalThis[Symbol.for("donewhen.vitest")];
const DIST = path.join(main.replace(/\/(dist\/)?[^/]+$/, ""), "dist");

const said = (errors) => (errors ?? []).map(record.message).join("\n");

// `above` holds the errors of the suites around the task, and `idle` says that one of them was skipped.
function lines(task, file, titles, above, idle) {
  const errors = said(task.result?.errors);
  if (!task.tasks) {
    const state = task.result?.state;
    const keptBack = above && state !== "pass" && task.mode !== "todo";
    if (state === "fail" || keptBack) return [record.test(file, titles, "failed", errors || above)];
    if (!["pass", "skip", "todo"].includes(state ?? task.mode) && !idle) return [record.stoppedEarly(file)];
    if (state !== "pass" || task.fails) return [record.test(file, titles, "skipped")];
    return [record.test(file, titles, task.result.retryCount ? "flaky" : "passed")];
  }
  const skipped = idle || ["skip", "todo"].includes(task.result?.state ?? task.mode);
  const found = task.tasks.flatMap((part) => lines(part, file, [...titles, part.name], errors || above, skipped));
  if (!errors || found.some((line) => line.message === errors)) return found;
  return [...found, found.length || titles.length ? { error: `${file}: ${errors}` } : record.unloaded(file, errors)];
}

async function create(entry, vitest) {
  const [name, options] = Array.isArray(entry) ? entry : [entry, {}];
  if (typeof name !== "string") return name;
  const builtIn = await import(["reporters.js", "node.js"].map((file) => path.join(DIST, file)).find(fs.existsSync));
  const className = Object.keys(builtIn).find((key) => key.toLowerCase() === `${name.replace("-", "")}reporter`);
  const Reporter = builtIn.ReportersMap?.[name] ?? builtIn[className];
  if (Reporter) return new Reporter(options);
  const from = name.startsWith(".") ? path.resolve(vitest.config.root, name) : name;
  const id = name === "html" ? "@vitest/ui/reporter" : from;
  const loaded = await (vitest.import?.(id) ?? vitest.runner.executeId(id));
  return new loaded.default(options);
}

// Returns the reporters that the project's settings name.
async function configured(vitest) {
  const settings = (vitest.vite ?? vitest.server).config;
  const reporters = [settings.test?.reporters ?? []].flat();
  if (!reporters.flat().some((name) => typeof name === "string" && name.startsWith("data:"))) return reporters;
  // vitest 5 has overwritten them with the command line's, so read the settings again.
  if (!settings.configFile) return [];
  const { resolveConfig } = await import(path.join(DIST, "node.js"));
  const again = await resolveConfig({ root: vitest.config.root, config: settings.configFile, mode: settings.mode });
  return again.test?.reporters ?? [];
}

// Leaves only the selected tests. The sequencer sorts the files after every filter and shard, so it can only drop some.
function narrow(vitest) {
  const { config } = vitest;
  const fileOf = (spec) => spec.moduleId ?? spec[1];
  config.sequence.sequencer = class extends config.sequence.sequencer {
    async sort(specs) {
      selection.applied();
      return (await super.sort(specs)).filter((spec) => selection.holdsFile(fileOf(spec)));
    }
  };
  const { pattern } = selection.byName();
  for (const settings of [config, ...vitest.projects.map((project) => project.config)]) {
    if (pattern) settings.testNamePattern ??= config.testNamePattern ?? new RegExp(pattern);
  }
  config.passWithNoTests = true;
  delete config.coverage?.thresholds;
  delete vitest.coverageProvider?.options?.thresholds;
}

export default class Recorder {
  // A reporter on the command line displaces those in the project's settings, so bring them back.
  async onInit(vitest) {
    if (selection.exists) narrow(vitest);
    // Otherwise a test that may fail would keep a coverage threshold from being checked.
    if (vitest.config.coverage?.thresholds) vitest.config.coverage.reportOnFailure = true;
    for (const entry of namesReporters ? [] : await configured(vitest)) {
      if ([entry].flat()[0] === "default") continue;
      const reporter = await create(entry, vitest);
      vitest.reporters.push(reporter);
      await reporter.onInit?.(vitest);
    }
  }

  // Up to vitest 3.
  onFinished(files = [], errors = []) {
    const found = files.flatMap((file) => lines(file, file.filepath, [], ""));
    run.close([...found, ...errors.map((error) => ({ error: record.message(error) }))]);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }
}
