// A published app's own domains, with the DNS records that each needs and how far it has come.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Globe, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { answer, api, at } from "../../api/client";
import { POLL_MS, refresh } from "../../api/queries";
import type { DnsRecord, Domain } from "../../api/types";
import { plain } from "../../format";
import { Badge, CopyField, Field, Time } from "../../ui/Bits";
import { Button, IconButton } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { FormDialog } from "../../ui/Dialog";
import { Page, Rows, Section } from "../../ui/Section";
import { Empty, Loaded, Notice } from "../../ui/States";

const STATES = new Map<string, ["good" | "warn" | "bad", string]>([
  ["unverified", ["warn", "Waiting for DNS"]],
  ["points_elsewhere", ["bad", "Points elsewhere"]],
  ["certificate_pending", ["warn", "Getting a certificate"]],
  ["certificate_refused", ["bad", "No certificate"]],
  ["active", ["good", "Working"]],
]);

/** For a domain that the project has, this looks at its DNS again. */
async function add(project: string, host: string) {
  await api.POST("/projects/{project}/domains", { ...at({ project }), body: { host } });
  await refresh("project", project, "domains");
}

function Record({ kind, name, value, found }: DnsRecord) {
  return (
    <div className="grid grid-cols-[3rem_1fr] items-center gap-2 rounded-lg bg-canvas p-3 text-xs text-faint *:min-w-0">
      Type
      <span className="flex items-center justify-between font-mono text-ink">
        {kind}
        <span className="font-sans">
          <Badge tone={found ? "good" : "warn"}>{found ? "Found" : "Not found yet"}</Badge>
        </span>
      </span>
      Name
      <div className="text-ink">
        <CopyField label={`Name of the ${kind} record`} value={name} />
      </div>
      Value
      <div className="text-ink">
        <CopyField label={`Value of the ${kind} record`} value={value} />
      </div>
    </div>
  );
}

function Entry({
  project,
  domain: { host, state, advice, records, url, checked_at },
}: {
  project: string;
  domain: Domain;
}) {
  const check = useMutation({ mutationFn: () => add(project, host) });
  const remove = useMutation({
    mutationFn: async () => {
      const description = "The app can no longer be opened at this domain. Its other addresses keep working.";
      if (!(await confirm({ title: `Remove ${host}?`, description, verb: "Remove" }))) return;
      await api.DELETE("/projects/{project}/domains/{host}", at({ project, host }));
      await refresh("project", project, "domains");
    },
  });
  const [tone, words] = STATES.get(state) ?? ["warn", state];
  const isActive = state === "active";
  return (
    <li className="flex flex-col gap-3 p-4">
      <div className="flex items-center gap-2">
        <h3 className="min-w-0 flex-1 font-medium wrap-anywhere">
          {isActive ? (
            <a href={url} target="_blank" rel="noreferrer" className="underline underline-offset-2">
              {host}
            </a>
          ) : (
            host
          )}
        </h3>
        <Badge tone={tone}>{words}</Badge>
        <IconButton label={`Remove ${host}`} icon={Trash2} isBusy={remove.isPending} onClick={() => remove.mutate()} />
      </div>
      {advice && <Notice tone={tone === "bad" ? "bad" : "info"}>{plain(advice)}</Notice>}
      <details open={!isActive}>
        <summary className="text-soft">Records to set where you bought the domain</summary>
        <div className="mt-2 flex flex-col gap-2">
          {records.map((record) => (
            <Record key={record.kind + record.name} {...record} />
          ))}
        </div>
      </details>
      {!isActive && (
        <div className="flex items-center gap-2">
          <p className="flex-1 text-xs text-faint">
            New records can take an hour to show.{" "}
            {checked_at && (
              <>
                Checked <Time at={checked_at} />.
              </>
            )}
          </p>
          <Button isSmall isBusy={check.isPending} onClick={() => check.mutate()}>
            Check now
          </Button>
        </div>
      )}
    </li>
  );
}

export function Domains({ project }: { project: string }) {
  const domains = useQuery({
    queryKey: ["project", project, "domains"],
    queryFn: async () => (await answer(api.GET("/projects/{project}/domains", at({ project })))).domains,
    refetchInterval: POLL_MS,
  });
  const [isAdding, setAdding] = useState(false);
  const button = (
    <Button icon={Plus} onClick={() => setAdding(true)}>
      Add a domain
    </Button>
  );
  return (
    <Page>
      <Section title="Domains" description="Let people open the app at an address that you own." action={button}>
        <Loaded query={domains}>
          {(listed) => (
            <Rows
              empty={
                <Empty icon={Globe} title="No domains">
                  Add one, such as tools.example.com, to see what to set up.
                </Empty>
              }
            >
              {listed.map((domain) => (
                <Entry key={domain.host} project={project} domain={domain} />
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
      {isAdding && (
        <FormDialog
          title="Add a domain"
          verb="Add"
          onSubmit={({ text }) => add(project, text("host").trim())}
          onClose={() => setAdding(false)}
        >
          <Field label="Domain" hint="You must be able to change its DNS records.">
            <input
              name="host"
              required
              placeholder="tools.example.com"
              autoComplete="off"
              autoCapitalize="none"
              spellCheck={false}
              className="field"
            />
          </Field>
        </FormDialog>
      )}
    </Page>
  );
}
