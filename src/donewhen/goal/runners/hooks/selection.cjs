// Reads which tests a narrowed run is about, as selection.py does.
const fs = require("fs");
const path = require("path");

const FILE = path.join(__dirname, "..", "selection.json");
const functions = fs.existsSync(FILE) ? JSON.parse(fs.readFileSync(FILE, "utf8")) : undefined;

const real = (file) => (fs.existsSync(file) ? fs.realpathSync(file) : file);

exports.exists = functions !== undefined;

exports.holdsFile = (file) => real(file) in functions;

exports.holds = (file, title) => exports.holdsFile(file) && (functions[real(file)]?.includes(title) ?? true);

// Returns the selected files, and a regex that finds the selected tests by the end of their names.
// There is no regex if a whole file is selected, since a runner holds every file to the same one.
exports.byName = () => {
  const titles = Object.values(functions).flat();
  const escaped = (title) => title.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const pattern = titles.includes(null) ? undefined : `(?:^| )(?:${titles.map(escaped).join("|")})\\s*$`;
  return { files: Object.keys(functions), pattern };
};

exports.applied = () => fs.writeFileSync(path.join(__dirname, "..", "selection-applied"), "");
