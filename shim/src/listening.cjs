// Node loads this ahead of a dev server. It tells the shim, PID 1, that a server has begun to listen.
require("node:diagnostics_channel").subscribe("tracing:net.server.listen:asyncEnd", () => {
  try {
    process.kill(1, "SIGUSR1");
  } catch {
    // The shim will find the port by itself.
  }
});
