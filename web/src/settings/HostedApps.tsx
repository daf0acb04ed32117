// Everyone's published apps, which an admin can stop or unpublish.
import { useMutation } from "@tanstack/react-query";
import { Globe } from "lucide-react";
import { api, at } from "../api/client";
import { refresh } from "../api/queries";
import type { HostedApp } from "../api/types";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { useHostedApps } from "./adminQueries";

const AUDIENCES: Record<string, string | undefined> = { private: "Private", team: "For the team", public: "Public" };

function State({ app: { stopped, state } }: { app: HostedApp }) {
  if (state === "unpublished") return <Badge tone="bad">Stopped and unpublished</Badge>;
  if (stopped) return <Badge tone="bad">Stopped</Badge>;
  if (state === "suspended") return <Badge tone="bad">Owner disabled</Badge>;
  if (state === "failed") return <Badge tone="bad">Down</Badge>;
  return state === "running" || state === "asleep" ? <Badge tone="good">Live</Badge> : <Badge tone="warn">Starting</Badge>;
}

function AppRow({ app }: { app: HostedApp }) {
  const { name, url, owner, access, always_on, stopped, state } = app;
  const [here, onSettled] = [at({ name: app.project_id }), () => refresh("admin", "apps")];
  const toggle = useMutation({
    mutationFn: () => api.PATCH("/hosted-apps/{name}", { ...here, body: { stopped: !stopped } }),
    onSettled,
  });
  const unpublish = useMutation({ mutationFn: () => api.DELETE("/hosted-apps/{name}", here), onSettled });
  const mayStop = () =>
    confirm({
      title: `Stop ${name}?`,
      description: `Nobody can open it, and ${owner} cannot publish it, until an admin starts it again. Its address and data are kept.`,
      verb: "Stop the app",
    });
  const mayUnpublish = () =>
    confirm({
      title: `Unpublish ${name}?`,
      description: `Nobody can open it until ${owner} publishes it again. Its releases and data are kept.`,
      verb: "Unpublish the app",
    });
  const detail = [`By ${owner}`, AUDIENCES[access] ?? access, always_on && "Always on", new URL(url).host];
  return (
    <Row lead={<Globe className="text-faint" />} title={name} detail={detail.filter(Boolean).join(" · ")}>
      <State app={app} />
      <Button
        isSmall
        className="min-w-14"
        isBusy={toggle.isPending}
        onClick={async () => (stopped || (await mayStop())) && toggle.mutate()}
      >
        {!stopped ? "Stop" : state === "unpublished" ? "Allow again" : "Start"}
      </Button>
      {state !== "unpublished" && (
        <Button isSmall isBusy={unpublish.isPending} onClick={async () => (await mayUnpublish()) && unpublish.mutate()}>
          Unpublish
        </Button>
      )}
    </Row>
  );
}

export function HostedApps() {
  const none = (
    <Empty icon={Globe} title="No app is published">
      Apps appear here when their owners publish them.
    </Empty>
  );
  return (
    <Section
      title="Published apps"
      description="Everyone's, whoever they are open to. You can take one down, but not look inside its project."
    >
      <Loaded query={useHostedApps()}>
        {(apps) => (
          <Rows empty={none}>
            {apps.map((app) => (
              <AppRow key={app.project_id} app={app} />
            ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}
