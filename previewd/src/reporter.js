// Runs first in a page that the console shows in its frame, and tells the console where the page
// is and what it throws. previewd appends the call, with the console's origins.

/** @param {() => void} onWrite @returns {Storage} */
function memoryStorage(onWrite) {
  /** @type {Map<string, string>} */
  const items = new Map();
  return {
    get length() {
      return items.size;
    },
    key: (index) => [...items.keys()][index] ?? null,
    getItem: (key) => items.get(String(key)) ?? null,
    setItem: (key, value) => {
      items.set(String(key), String(value));
      onWrite();
    },
    removeItem: (key) => void items.delete(String(key)),
    clear: () => items.clear(),
  };
}

/**
 * Warns of each secret file that the page's code asks for or holds.
 * @param {string} storedPrefix What a secret module has before its name in the sandbox.
 * @param {(text: string) => void} warn
 */
function watchForSecretFiles(storedPrefix, warn) {
  const { fetch } = window;

  /** @param {string[]} paths @param {string} problem */
  const warnOfAny = async (paths, problem) => {
    if (paths.length === 0) return;
    const query = new URLSearchParams(paths.map((path) => ["path", path]));
    /** @type {boolean[]} */
    const verdicts = await (await fetch(`${location.origin}/.redstone/secret-files?${query}`)).json();
    for (const path of paths.filter((_, index) => verdicts[index])) {
      const file = path.replace(/^\//, "").replace(storedPrefix, "");
      warn(
        `${file} is a secret file or a database, ${problem}. Use it only in code that runs on the server. ` +
          `If it holds no secret, run: redstone secret-file off PROJECT ${file}`,
      );
    }
  };

  /** @param {PerformanceEntry} entry */
  const inspect = async (entry) => {
    const { origin, pathname } = new URL(entry.name);
    if (origin !== location.origin || !(entry instanceof PerformanceResourceTiming)) return;
    if (entry.responseStatus === 404) return warnOfAny([pathname], "so the page was refused it");
    // Next puts what a page imports into chunks, where Turbopack and webpack name each module.
    const isOwnChunk = /\/_next\/static\/chunks\/(?!.*node_modules).*\.js$/.test(pathname);
    if (!isOwnChunk || entry.initiatorType === "fetch") return;
    const chunk = await (await fetch(entry.name, { cache: "force-cache" })).text();
    const modules = chunk.matchAll(/"(?:\[project\]|\([a-z-]+\)\/\.)\/(?!node_modules)([^"\\]+?)(?:\.\[json\]| [[(]|")/g);
    const paths = new Set(Array.from(modules, ([, path]) => path));
    return warnOfAny([...paths], "but browser code imports it, so every visitor gets a copy");
  };

  new PerformanceObserver((entries) => {
    for (const entry of entries.getEntries()) inspect(entry).catch(() => {});
  }).observe({ type: "resource" });
}

/** @param {string[]} consoles @param {string} storedPrefix */
// oxlint-disable-next-line no-unused-vars -- previewd appends the call.
function report(consoles, storedPrefix) {
  // A framework that hydrates the whole document must find it as its server sent it.
  document.currentScript?.remove();
  // Vite waits for a restarting server in a shared worker, if there is such a thing. A frame that is
  // denied storage is denied those too.
  try {
    localStorage.key(0);
  } catch {
    Reflect.deleteProperty(window, "SharedWorker");
  }
  const framer = location.ancestorOrigins?.[0];
  const targets = consoles.filter((origin) => !framer || framer === "null" || framer === origin);
  if (window === top || parent !== top || targets.length === 0) return;

  /** @param {string} kind @param {string} text */
  const post = (kind, text) => {
    // A public preview's address is its only key, and an error may go on to a model.
    const short = text.replaceAll(location.origin, "").slice(0, 2000);
    for (const origin of targets) parent.postMessage({ redstone: kind, text: short }, origin);
  };

  /** @param {unknown} thrown */
  const describe = (thrown) => {
    if (!(thrown instanceof Error)) return String(thrown);
    const frames = (thrown.stack ?? "").split("\n").filter((line) => /:\d+:\d+\)?$/.test(line));
    const own = frames.filter((line) => !line.includes("/node_modules/"));
    return [String(thrown), ...(own.length > 0 ? own : frames).slice(0, 6)].join("\n");
  };

  /** @param {Event} event */
  const onError = (event) => {
    if (event instanceof ErrorEvent) {
      const place = `\n    at ${event.filename}:${event.lineno}:${event.colno}`;
      const text = event.error instanceof Error ? describe(event.error) : event.message;
      // The browser says this of a harmless delay in layout.
      if (text.startsWith("ResizeObserver loop")) return;
      post("error", text.includes("\n") || !event.filename ? text : text + place);
    } else if (event.target instanceof HTMLScriptElement) {
      post("error", `Could not load ${event.target.src || "a script"}, or a module that it imports`);
    }
  };
  addEventListener("error", onError, true);
  addEventListener("unhandledrejection", ({ reason }) => post("error", describe(reason)));

  watchForSecretFiles(storedPrefix, (text) => post("error", text));

  // An error boundary or a hot update catches what is thrown, and only logs it.
  const log = console.error;
  console.error = (...parts) => {
    const thrown = parts.find((part) => part instanceof Error);
    if (thrown) post("error", describe(thrown));
    log.apply(console, parts);
  };

  addEventListener("focusin", ({ target }) => {
    if (target instanceof HTMLInputElement && target.type === "password") post("sign-in", "");
  });

  // A browser that blocks third-party cookies throws at a frame's first touch of its storage,
  // which would break most apps for a reason that is not theirs.
  for (const name of /** @type {const} */ (["localStorage", "sessionStorage"])) {
    try {
      window[name].key(0);
    } catch {
      Object.defineProperty(window, name, { value: memoryStorage(() => post("no-storage", "")) });
    }
  }

  const overlays = document.getElementsByTagName("vite-error-overlay");
  /** @type {Element | undefined} */
  let overlay;
  let address = location.href;
  post("load", address);
  // Looking leaves `history` unpatched, which routers patch themselves.
  setInterval(() => {
    if (address !== location.href) post("path", (address = location.href));
    if (overlay === overlays[0]) return;
    overlay = overlays[0];
    const parts = overlay?.shadowRoot?.querySelectorAll(".message-body, .file, .frame, #message-content");
    if (parts?.length) post("error", Array.from(parts, (part) => part.textContent).join("\n"));
  }, 250);
}
