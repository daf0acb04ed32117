// Node loads this ahead of a dev server. It tells the shim, PID 1, that a server has begun to listen,
// and later that it is watching its files.

/** @param {NodeJS.Signals} signal */
function tellShim(signal) {
  try {
    process.kill(1, signal);
  } catch {
    // The shim will find the port by itself.
  }
}

/** A watcher that is still walking the tree has a request under way, or gains watches. @param {number} before */
function awaitWatcher(before) {
  const active = process.getActiveResourcesInfo();
  const watches = active.filter((kind) => kind === "FSEventWrap").length;
  if (watches !== before || active.some((kind) => kind.startsWith("FSReq"))) {
    setTimeout(awaitWatcher, 100, watches).unref();
  } else if (watches > 0) {
    tellShim("SIGUSR2");
  }
}

require("node:diagnostics_channel").subscribe("tracing:net.server.listen:asyncEnd", () => {
  tellShim("SIGUSR1");
  awaitWatcher(-1);
});
