// Node loads this ahead of npm, and it ends the fetch at the first file for which there is no room. npm itself overlooks
// a short write, only warns of a failed one and drops an optional package silently, and then exits with 0.

const fs = require("node:fs");

function giveUp() {
  fs.writeSync(2, "redstone: ENOSPC: there is no room for the packages\n");
  // Or npm would report a fault of its own.
  process.removeAllListeners("exit").exit(1);
}

/** @param {unknown[]} given the arguments of `write` or `writev` */
function bytesToWrite([, data, , length]) {
  if (Array.isArray(data)) return data.reduce((sum, part) => sum + part.byteLength, 0);
  return typeof length === "number" ? length : 0;
}

for (const name of ["write", "writev"]) {
  /** @type {ProxyHandler<Function>["apply"]} */
  const apply = (write, self, given) => {
    const done = given.pop();
    /** @param {NodeJS.ErrnoException | null} error @param {number} written @param {unknown} data */
    const checked = (error, written, data) =>
      (error ? error.code === "ENOSPC" : written < bytesToWrite(given)) ? giveUp() : done(error, written, data);
    return write.call(self, ...given, checked);
  };
  Reflect.set(fs, name, new Proxy(Reflect.get(fs, name), { apply }));
}

// A file that could not even be made shows only in npm's log.
process.on("log", (_level, title, ...words) => {
  if (title === "tar" && words.some((word) => String(word).startsWith("ENOSPC"))) giveUp();
});
