// What the app and the agent have asked the owner for: hosts, and secrets.
import { useMutation } from "@tanstack/react-query";
import { KeyRound, Plug, type LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, at } from "../../api/client";
import type { Connection, SecretRequest } from "../../api/types";
import { count } from "../../format";
import { links } from "../../route";
import { Button } from "../../ui/Button";
import { toast } from "../../ui/Toasts";
import { useRights } from "../role";
import { VariableDialog } from "../VariableDialog";
import { approve, refreshAccess, reloadPreview, takeAway, useConnections } from "./queries";

/** An app can ask for many, and the rest of the screen must stay in reach. */
const MOST_SHOWN = 2;

function Card(props: { icon: LucideIcon; title: ReactNode; detail: string; children: ReactNode }) {
  return (
    <li className="card flex flex-wrap items-center gap-x-3 gap-y-2 px-3 py-2.5">
      <props.icon className="text-accent" />
      <div className="min-w-48 flex-1 wrap-anywhere">
        <p className="font-medium">{props.title}</p>
        <p className="text-xs text-soft">{props.detail}</p>
      </div>
      <div className="ml-auto flex gap-1.5">{props.children}</div>
    </li>
  );
}

function HostRequest({ project, connection: { host, reason, allowed } }: { project: string; connection: Connection }) {
  const decline = useMutation({ mutationFn: () => takeAway(project, host) });
  const allow = useMutation({
    mutationFn: async () => {
      await approve(project, host);
      void reloadPreview(project);
      toast(`The app can now reach ${host}.`);
    },
  });
  const detail = reason ? `The agent says: “${reason}”` : "If you allow it, the app can send its data there.";
  return (
    <Card
      icon={Plug}
      title={
        <>
          This app wants to reach <code>{host}</code>.
        </>
      }
      detail={allowed ? detail : "Whoever runs this Redstone must first permit it."}
    >
      <Button isSmall look="quiet" isBusy={decline.isPending} onClick={() => decline.mutate()}>
        {allowed ? "Don't allow" : "Dismiss"}
      </Button>
      {allowed && (
        <Button isSmall look="strong" isBusy={allow.isPending} onClick={() => allow.mutate()}>
          Allow
        </Button>
      )}
    </Card>
  );
}

function KeyRequest({ project, request: { name, reason, host } }: { project: string; request: SecretRequest }) {
  const [isOpen, setOpen] = useState(false);
  const decline = useMutation({
    mutationFn: async () => {
      await api.DELETE("/projects/{project}/secret-requests/{name}", at({ project, name }));
      await refreshAccess(project);
    },
  });
  return (
    <Card
      icon={KeyRound}
      title={
        <>
          This app needs <code>{name}</code>.
        </>
      }
      detail={`The agent says: “${reason}”`}
    >
      <Button isSmall look="quiet" isBusy={decline.isPending} onClick={() => decline.mutate()}>
        Decline
      </Button>
      <Button isSmall look="strong" onClick={() => setOpen(true)}>
        Enter it
      </Button>
      {isOpen && (
        <VariableDialog
          whose={{ project, published: false }}
          title={`Enter ${name}`}
          secret={{ name, hosts: host ? [host] : [] }}
          onClose={() => setOpen(false)}
        />
      )}
    </Card>
  );
}

/** The agent's come first, since it may be waiting. */
export function Requests({ project, isWhole }: { project: string; isWhole?: boolean }) {
  const { connections = [], secret_requests: keys = [] } = useConnections(project).data ?? {};
  const { isOwner } = useRights(project);
  const hosts = connections.filter(({ state }) => state === "requested");
  const all = [
    ...keys.map((request) => <KeyRequest key={`$${request.name}`} project={project} request={request} />),
    ...hosts
      .toSorted((a, b) => Number(!a.reason) - Number(!b.reason))
      .map((connection) => <HostRequest key={connection.host} project={project} connection={connection} />),
  ];
  const shown = isWhole ? all : all.slice(0, MOST_SHOWN);
  if (all.length === 0 || !isOwner) return undefined;
  return (
    <ul aria-label="Requests" aria-live="polite" className="flex shrink-0 flex-col gap-2">
      {shown}
      {all.length > shown.length && (
        <li className="text-center text-xs">
          <a href={links.project(project, "connections")} className="text-soft underline underline-offset-2">
            {count(all.length - shown.length, "more request")}
          </a>
        </li>
      )}
    </ul>
  );
}
