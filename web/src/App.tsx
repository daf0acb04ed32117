// Picks the screen from the address and the session.
import { useLayoutEffect, useState } from "react";
import { AppSignIn, appToEnter } from "./account/AppSignIn";
import { claimTab } from "./account/session";
import { isSignOnPage, SignOn } from "./account/SignOn";
import { AwaitingSetup, Welcome } from "./account/Welcome";
import { hasCode } from "./api/errors";
import { useSession } from "./api/queries";
import type { User } from "./api/types";
import { Home } from "./home/Home";
import { ProjectScreen } from "./project/ProjectScreen";
import { useRoute, type Route } from "./route";
import { Settings } from "./settings/Settings";
import { Confirmation } from "./ui/Confirm";
import { IsPutAside } from "./ui/Dialog";
import { Loaded } from "./ui/States";
import { ToastStrip } from "./ui/Toasts";

function Screen({ user, route }: { user: User; route: Route }) {
  useLayoutEffect(() => claimTab(user.id), [user.id]);
  if (appToEnter) return <AppSignIn user={user} {...appToEnter} />;
  if (route.screen === "project") return <ProjectScreen key={route.id} {...route} />;
  return (
    <>
      {route.screen === "settings" ? <Settings user={user} section={route.section} /> : <Home />}
      <ToastStrip />
    </>
  );
}

/** When the session ends, the screen is only hidden, so its user finds each form as they left it. */
function Session({ user, route }: { user: User | null; route: Route }) {
  const [last, setLast] = useState(user);
  if (user && user !== last) setLast(user);
  return (
    <>
      {last && (
        <IsPutAside key={last.id} value={!user}>
          <div className={user ? "contents" : "hidden"}>
            <Screen user={last} route={route} />
            <Confirmation />
          </div>
        </IsPutAside>
      )}
      {!user && <Welcome kind={appToEnter ? "app" : last ? "expired" : "signIn"} />}
    </>
  );
}

export function App() {
  const [route, session] = [useRoute(), useSession()];
  if (isSignOnPage) return <SignOn />;
  if ("code" in route) return <Welcome key={route.code} kind={route.screen} code={route.code} />;
  if (hasCode(session.error, "SETUP_REQUIRED") && !session.data) return <AwaitingSetup />;
  return (
    <div className="flex h-dvh flex-col">
      <Loaded query={session}>{(user) => <Session user={user} route={route} />}</Loaded>
    </div>
  );
}
