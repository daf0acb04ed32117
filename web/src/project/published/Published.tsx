// The place of a project's published app.
import { Globe } from "lucide-react";
import { links } from "../../route";
import { Button } from "../../ui/Button";
import { Tabs } from "../../ui/Choices";
import { BAR } from "../../ui/Split";
import { Empty, Loaded } from "../../ui/States";
import { AppSettings } from "./AppSettings";
import { Domains } from "./Domains";
import { Overview } from "./Overview";
import { openPublishDialog } from "./PublishButton";
import { useApp } from "./queries";
import { Releases } from "./Releases";

const VIEWS = Object.entries({
  overview: "Overview",
  releases: "Releases",
  domains: "Domains",
  settings: "Settings",
});

export function Published({ project, item }: { project: string; item: string }) {
  const [named, chosen = ""] = item.split("/");
  const view = VIEWS.find(([name]) => name === named)?.[0] ?? "overview";
  const views = VIEWS.map(([name, label]) => ({
    label,
    href: links.project(project, "published", name),
    isCurrent: name === view,
  }));
  const publish = (
    <Button look="strong" onClick={openPublishDialog}>
      Publish the app…
    </Button>
  );
  return (
    <Loaded query={useApp(project)}>
      {(app) =>
        app.was_published ? (
          <>
            <div className={`${BAR} px-4`}>
              <Tabs label="Published app" pages={views} />
            </div>
            {view === "overview" && <Overview project={project} app={app} />}
            {view === "releases" && <Releases project={project} app={app} item={chosen} />}
            {view === "domains" && <Domains project={project} />}
            {view === "settings" && <AppSettings project={project} app={app} />}
          </>
        ) : (
          <Empty icon={Globe} title="Not published yet" action={publish}>
            Give the app a fixed address, for you, your team or anyone. It gets data of its own, and stays as it is
            while you go on building.
          </Empty>
        )
      }
    </Loaded>
  );
}
