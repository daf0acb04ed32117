// The page to which the provider sends people back. Opened without the provider's answer, it sets out.
import { CircleAlert, CircleCheck } from "lucide-react";
import { useEffect, useState } from "react";
import { api } from "../api/client";
import { hasCode } from "../api/errors";
import { explain } from "../format";
import { useTitle } from "../ui/Bits";
import { buttonClass } from "../ui/Button";
import { Empty, Loading } from "../ui/States";
import { beginSignOn, finishSignOn, keepTrip, SIGN_ON_PAGE, storedTrip } from "./provider";

export const isSignOnPage = location.pathname === SIGN_ON_PAGE;

const isSignedIn = (): Promise<boolean> =>
  api.GET("/session").then(
    () => true,
    (error) => (hasCode(error, "UNAUTHENTICATED") ? false : Promise.reject(error)),
  );

/** True once there is nowhere further to go. */
async function travel(): Promise<boolean> {
  const query = new URLSearchParams(location.search);
  if (query.has("state") || query.has("error")) {
    // The code stays out of the history.
    history.replaceState(null, "", SIGN_ON_PAGE);
    await finishSignOn(query);
  } else {
    const next = query.has("tab") ? undefined : (query.get("next") ?? "/");
    keepTrip({ next, back: next });
    // Any site can open this page, which must not swap a session for whoever the provider knows.
    if (!(await isSignedIn())) {
      location.replace(await beginSignOn());
      return false;
    }
  }
  const { next } = storedTrip();
  if (next) location.replace(next);
  else window.close();
  return !next;
}

let journey: Promise<boolean> | undefined;

export function SignOn() {
  useTitle("Sign in");
  const [outcome, setOutcome] = useState<boolean | Error>(false);
  useEffect(() => {
    journey ??= travel();
    journey.then(setOutcome, setOutcome);
  }, []);

  return (
    <main className="flex h-dvh flex-col">
      <h1 className="sr-only">Single sign-on</h1>
      {outcome === false && <Loading />}
      {outcome === true && (
        <Empty icon={CircleCheck} title="You are signed in">
          Close this tab, and go on where you were.
        </Empty>
      )}
      {outcome instanceof Error && (
        <div role="alert" className="m-auto">
          <Empty
            icon={CircleAlert}
            title="That did not work"
            action={
              <a href={storedTrip().back ?? `${SIGN_ON_PAGE}?tab`} className={buttonClass("plain")}>
                Try again
              </a>
            }
          >
            {explain(outcome)}
          </Empty>
        </div>
      )}
    </main>
  );
}
