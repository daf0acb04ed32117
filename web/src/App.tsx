// Picks the screen from the address and the session.
import { Welcome } from "./account/Welcome";
import { useSession } from "./api/queries";
import { Home } from "./home/Home";
import { ProjectScreen } from "./project/ProjectScreen";
import { useRoute } from "./route";
import { Settings } from "./settings/Settings";
import { Loaded } from "./ui/States";

export function App() {
  const [route, session] = [useRoute(), useSession()];
  if ("code" in route) return <Welcome key={route.code} kind={route.screen} code={route.code} />;
  return (
    <div className="flex h-dvh flex-col">
      <Loaded query={session}>
        {(user) => {
          if (!user) return <Welcome kind="signIn" />;
          if (route.screen === "project") return <ProjectScreen key={route.id} {...route} />;
          return route.screen === "settings" ? <Settings user={user} section={route.section} /> : <Home />;
        }}
      </Loaded>
    </div>
  );
}
