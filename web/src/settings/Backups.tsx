// The scheduled backups, and one to download now, for an admin.
import { useMutation } from "@tanstack/react-query";
import { Archive, Download } from "lucide-react";
import { api, PREFIX } from "../api/client";
import { POLL_MS } from "../api/queries";
import type { Backups as Schedule } from "../api/types";
import { count, dateAndTime, explain, plain, size } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded, Notice } from "../ui/States";
import { toast } from "../ui/Toasts";
import { useBackups } from "./adminQueries";

const UNITS = Object.entries({ week: 604800, day: 86400, hour: 3600, minute: 60 });

function interval(seconds: number): string {
  const [unit, length] = UNITS.find(([, whole]) => seconds % whole === 0) ?? ["second", 1];
  return seconds === length ? unit : count(seconds / length, unit);
}

/** A backup is too large for the page to fetch, and a link that is refused says nothing. So ask first. */
async function startDownload() {
  await api.GET("/backups").catch((error: Error) => {
    throw new Error(`The backup was not downloaded. ${explain(error)}`);
  });
  Object.assign(document.createElement("a"), { href: `${PREFIX}/backup`, download: "" }).click();
  toast("The backup is being made. Your browser shows its progress.");
}

function Scheduled({ backups: { state, warning, failure, folder, every_seconds, keep, files } }: { backups: Schedule }) {
  if (state === "off") {
    return (
      <div className="rounded-xl border border-dashed border-edge">
        <Empty icon={Archive} title="No backups are scheduled">
          Whoever runs this Redstone can turn them on, by choosing a folder for them in the server's settings.
        </Empty>
      </div>
    );
  }
  // What follows the semicolon is advice for a terminal.
  const cause = failure && ` ${plain(failure.split("; ")[0])}.`;
  return (
    <>
      {warning && (
        <Notice tone={state === "failed" ? "bad" : "warn"}>
          {warning}
          {cause} Tell whoever runs this Redstone.
        </Notice>
      )}
      {state === "pending" && <Notice tone="info">The first one is being made.</Notice>}
      <dl className="card grid gap-x-10 gap-y-4 p-5 sm:grid-cols-[auto_auto_minmax(0,1fr)]">
        {[
          ["Made", `Every ${interval(every_seconds)}`],
          ["Kept", `The newest ${keep}`],
          ["Folder on the server", folder || "Cannot be opened"],
        ].map(([name, value]) => (
          <div key={name}>
            <dt className="text-xs text-faint">{name}</dt>
            <dd className="font-medium wrap-anywhere">{value}</dd>
          </div>
        ))}
      </dl>
      <Rows>
        {files.map(({ name, created_at, bytes, partial }) => (
          <Row
            key={name}
            lead={<Archive className="text-faint" />}
            title={dateAndTime(created_at)}
            detail={`${name} · ${size(bytes)}`}
          >
            {partial ? <Badge tone="warn">Lacks an app's data</Badge> : <Badge tone="good">Checked</Badge>}
          </Row>
        ))}
      </Rows>
    </>
  );
}

export function Backups() {
  const download = useMutation({ mutationFn: startDownload });
  const button = (
    <Button icon={Download} isBusy={download.isPending} onClick={() => download.mutate()}>
      Download one now
    </Button>
  );
  return (
    <Section
      title="Backups"
      description="A backup holds every account and project, with history, secrets and data. Keep it somewhere safe."
      action={button}
    >
      <Loaded query={useBackups(POLL_MS)}>{(backups) => <Scheduled backups={backups} />}</Loaded>
    </Section>
  );
}
