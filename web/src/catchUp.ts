// Keeps the cache true across a lost connection, a restart of the server and a change of session.
import { isReachable } from "./api/connection";
import { cache, refresh } from "./api/queries";
import type { User } from "./api/types";

const PROBE_MS = 1000;

const isAboutTheUser = { predicate: ({ queryKey }: { queryKey: readonly unknown[] }) => queryKey[0] !== "session" };

function catchUpAfterOutages() {
  let probe: ReturnType<typeof setInterval> | undefined;
  const ask = () => cache.refetchQueries({ queryKey: ["session"] }, { cancelRefetch: false });
  isReachable.subscribe(() => {
    clearInterval(probe);
    if (isReachable.get()) void refresh();
    else probe = setInterval(ask, PROBE_MS);
  });
}

/** The same user gets their screen back, brought up to date. Another gets nothing of it. */
function catchUpAfterSignIn() {
  let [last, isSignedIn] = [undefined as string | undefined, false];
  cache.getQueryCache().subscribe(({ query }) => {
    if (query.queryKey[0] !== "session") return;
    const [user, wasSignedIn, before] = [cache.getQueryData<User | null>(["session"])?.id, isSignedIn, last];
    [last, isSignedIn] = [user ?? last, !!user];
    if (!user || !before) return;
    if (user !== before) cache.removeQueries(isAboutTheUser);
    else if (!wasSignedIn) void cache.invalidateQueries(isAboutTheUser);
  });
}

export function catchUpByItself(): void {
  catchUpAfterOutages();
  catchUpAfterSignIn();
}
