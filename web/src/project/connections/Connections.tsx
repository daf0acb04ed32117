// Connections: each host that the app may call, with its calls and refusals, and the app's secrets.
import { useMutation } from "@tanstack/react-query";
import { Plug, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { useRunningTask } from "../../api/queries";
import type { Connection } from "../../api/types";
import { count, plain } from "../../format";
import { Badge, Field, Time } from "../../ui/Bits";
import { Button, IconButton } from "../../ui/Button";
import { Check } from "../../ui/Choices";
import { confirm } from "../../ui/Confirm";
import { FormDialog } from "../../ui/Dialog";
import { Page, Row, Rows, Section } from "../../ui/Section";
import { Empty, Loaded, Notice } from "../../ui/States";
import type { Whose } from "../data/queries";
import { SecretFiles } from "../SecretFiles";
import { Variables } from "../Variables";
import { approve, takeAway, useConnections } from "./queries";
import { Requests } from "./Requests";

const FOR_THE_AGENT = "The agent's trials may use it";
const AGENT_MEANS = "Otherwise the preview cannot reach it while the agent works, so unfinished code sends nothing there.";

interface Props {
  project: string;
  connection: Connection;
}

function Host({ project, connection }: Props) {
  const { host, allowed, agent, calls, called_at, refusals, refused_at, problem } = connection;
  const isClosedNow = !!useRunningTask(project) && !agent;
  const setAgent = useMutation({ mutationFn: (isOpen: boolean) => approve(project, host, isOpen) });
  const remove = useMutation({
    mutationFn: async () => {
      const description = "The preview and the published app can no longer reach it, and their open calls end.";
      if (await confirm({ title: `Remove ${host}?`, description, verb: "Remove" })) await takeAway(project, host);
    },
  });
  const keys = [...connection.secrets, ...connection.published_secrets.map((name) => `${name} (published)`)];
  return (
    <li className="flex flex-col gap-2.5 px-4 py-3">
      <div className="flex items-center gap-2">
        <div className="min-w-0 flex-1 wrap-anywhere">
          <h3 className="font-mono font-medium">{host}</h3>
          <p className="text-xs text-faint">
            {count(calls, "call")} · {count(refusals, "refusal")}
            {called_at && (
              <>
                {" "}
                · last called <Time at={called_at} />
              </>
            )}
            {keys.length > 0 && ` · gets ${keys.join(", ")}`}
          </p>
        </div>
        {!allowed && <Badge tone="bad">Blocked by the operator</Badge>}
        {allowed && isClosedNow && <Badge tone="warn">Closed to the preview for now</Badge>}
        <IconButton label={`Remove ${host}`} icon={Trash2} isBusy={remove.isPending} onClick={() => remove.mutate()} />
      </div>
      {problem && (
        <Notice tone={refused_at >= called_at ? "warn" : "info"}>
          A call failed <Time at={refused_at} />. {plain(problem)}.
        </Notice>
      )}
      <Check
        label={FOR_THE_AGENT}
        checked={setAgent.isPending ? setAgent.variables : agent}
        disabled={!allowed}
        onChange={(event) => setAgent.mutate(event.target.checked)}
      />
    </li>
  );
}

function Declined({ project, connection: { host, refusals } }: Props) {
  const allow = useMutation({ mutationFn: () => approve(project, host) });
  return (
    <Row title={<code>{host}</code>} detail={`Not allowed · ${count(refusals, "refusal")}`}>
      <Button isSmall isBusy={allow.isPending} onClick={() => allow.mutate()}>
        Allow
      </Button>
    </Row>
  );
}

function AddDialog({ project, onClose }: { project: string; onClose: () => void }) {
  return (
    <FormDialog
      title="Add a host"
      description="The app's server can then call it, and send its data there."
      verb="Add"
      onSubmit={({ text, isChecked }) => approve(project, text("host"), isChecked("agent"))}
      onClose={onClose}
    >
      <Field label="Host" hint="With a port unless it is HTTPS, as in db.example.com:5432.">
        <input
          name="host"
          required
          placeholder="api.example.com"
          autoComplete="off"
          autoCapitalize="none"
          spellCheck={false}
          className="field font-mono"
        />
      </Field>
      <Check name="agent" label={FOR_THE_AGENT} hint={AGENT_MEANS} />
    </FormDialog>
  );
}

export function Connections({ project, published }: Whose) {
  const list = useConnections(project);
  const [isAdding, setAdding] = useState(false);
  const add = (
    <Button icon={Plus} onClick={() => setAdding(true)}>
      Add a host
    </Button>
  );
  const empty = (
    <Empty icon={Plug} title="No hosts">
      When the app tries to reach one, you are asked.
    </Empty>
  );
  return (
    <Page>
      <Section title="Hosts" description="The other services that the app may call. It can reach nothing else." action={add}>
        <Requests project={project} isWhole />
        <Loaded query={list}>
          {({ connections, problem }) => (
            <>
              {problem && <Notice tone="bad">{plain(problem)}</Notice>}
              <Rows empty={empty}>
                {connections
                  .filter(({ state }) => state !== "requested")
                  .toSorted((a, b) => a.state.localeCompare(b.state))
                  .map((connection) => {
                    const Entry = connection.state === "approved" ? Host : Declined;
                    return <Entry key={connection.host} project={project} connection={connection} />;
                  })}
              </Rows>
            </>
          )}
        </Loaded>
      </Section>
      <Variables project={project} published={published} />
      {!published && <SecretFiles project={project} />}
      {isAdding && <AddDialog project={project} onClose={() => setAdding(false)} />}
    </Page>
  );
}
