// Picks the screen from the address and the session.
import { useLayoutEffect } from "react";
import { AppSignIn, appToEnter } from "./account/AppSignIn";
import { claimTab } from "./account/session";
import { AwaitingSetup, Welcome } from "./account/Welcome";
import { hasCode } from "./api/errors";
import { useSession } from "./api/queries";
import { Home } from "./home/Home";
import { ProjectScreen } from "./project/ProjectScreen";
import { useRoute } from "./route";
import { Settings } from "./settings/Settings";
import { Loaded } from "./ui/States";

export function App() {
  const [route, session] = [useRoute(), useSession()];
  const userId = session.data?.id;
  useLayoutEffect(() => {
    if (userId) claimTab(userId);
  }, [userId]);

  if ("code" in route) return <Welcome key={route.code} kind={route.screen} code={route.code} />;
  if (hasCode(session.error, "SETUP_REQUIRED")) return <AwaitingSetup />;
  return (
    <div className="flex h-dvh flex-col">
      <Loaded query={session}>
        {(user) => {
          if (!user) return <Welcome kind={appToEnter ? "app" : "signIn"} />;
          if (appToEnter) return <AppSignIn user={user} {...appToEnter} />;
          if (route.screen === "project") return <ProjectScreen key={route.id} {...route} />;
          return route.screen === "settings" ? <Settings user={user} section={route.section} /> : <Home />;
        }}
      </Loaded>
    </div>
  );
}
