// The state of each daemon, for an admin.
import { useQuery } from "@tanstack/react-query";
import { Server } from "lucide-react";
import { answer, api } from "../api/client";
import { useIsReachable } from "../api/connection";
import { POLL_MS } from "../api/queries";
import type { DaemonHealth } from "../api/types";
import { dateAndTime, plain } from "../format";
import { Badge } from "../ui/Bits";
import { Row, Rows, Section } from "../ui/Section";
import { Loaded, Notice } from "../ui/States";
import { FORGOTTEN } from "./adminQueries";

/** A server that hangs is as unknown as one that refuses. */
const PATIENCE_MS = 10_000;

const PARTS: Record<string, [string, string] | undefined> = {
  redstoned: ["Projects", "Projects, the agent and this console"],
  sandboxd: ["Sandboxes", "Where apps run, apart from each other"],
  previewd: ["Web server", "Serves previews and published apps to browsers"],
  egressd: ["Network", "The only way out, to packages, models and approved hosts"],
  brokerd: ["Connections", "Carries apps' calls, and puts in their secrets"],
};

function State({ daemon: { state, problem } }: { daemon: DaemonHealth }) {
  if (state !== "running") return <Badge tone="bad">Not answering</Badge>;
  return problem ? <Badge tone="warn">Has a problem</Badge> : <Badge tone="good">Running</Badge>;
}

export function Health() {
  const server = useQuery({
    queryKey: ["admin", "health"],
    queryFn: () => answer(api.GET("/server", { signal: AbortSignal.timeout(PATIENCE_MS) })),
    refetchInterval: POLL_MS,
    retry: false,
    ...FORGOTTEN,
  });
  const isKnown = useIsReachable() && !server.error;
  return (
    <Section title="Health" description={`The parts that make up Redstone ${server.data?.version ?? ""}`}>
      <Loaded query={server}>
        {({ isolated, daemons }) => (
          <>
            {!isKnown && (
              <Notice tone="bad">
                Redstone cannot be reached, so its state is not known. It last answered at{" "}
                {dateAndTime(new Date(server.dataUpdatedAt).toISOString())}. This page keeps trying.
              </Notice>
            )}
            {!isolated && (
              <Notice tone="warn">
                Apps and their packages run on this server without a sandbox. Whoever runs this Redstone has set it so.
              </Notice>
            )}
            <Rows>
              {daemons.map((daemon) => {
                const [title, job] = PARTS[daemon.name] ?? [daemon.name, ""];
                const detail = isKnown && daemon.problem ? plain(daemon.problem) : job;
                return (
                  <Row key={daemon.name} lead={<Server className="text-faint" />} title={title} detail={detail}>
                    {isKnown ? <State daemon={daemon} /> : <Badge>Unknown</Badge>}
                  </Row>
                );
              })}
            </Rows>
          </>
        )}
      </Loaded>
    </Section>
  );
}
