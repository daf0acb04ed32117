// Names each package that the app in the working folder depends on, and that asks for another version of Node.
// Its argument is npm's script, since npm has the library that reads such ranges.

const fs = require("node:fs");
const path = require("node:path");

const semver = require("node:module").createRequire(process.argv[1])("semver");

/** @param {string} folder */
function manifestIn(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8").trimStart());
  } catch {
    return undefined;
  }
}

/** @param {string} name @param {string} folder @returns {{ engines?: { node?: string } } | undefined} */
function installed(name, folder) {
  const found = manifestIn(path.join(folder, "node_modules", name));
  return found ?? (folder === "/" ? undefined : installed(name, path.dirname(folder)));
}

const { dependencies, devDependencies } = manifestIn(".") ?? {};
const { node } = process.versions;
for (const name of Object.keys({ ...dependencies, ...devDependencies })) {
  const range = installed(name, process.cwd())?.engines?.node;
  // Many an old package names only the versions that there were in its day, and runs on later ones.
  if (range && semver.validRange(range) && !semver.satisfies(node, range) && !semver.gtr(node, range)) {
    console.log(`redstone: ${name} needs Node ${range}, and the sandbox's image has ${node}`);
  }
}
