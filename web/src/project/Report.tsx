// What was found in a project, what it seems to need, and a button for each.
import { useMutation } from "@tanstack/react-query";
import { AppWindow, Check, Database, KeyRound, Plug } from "lucide-react";
import { useState, type ReactNode } from "react";
import { createPortal } from "react-dom";
import { refresh } from "../api/queries";
import type { ProjectReport } from "../api/types";
import { frameworkName, plain } from "../format";
import { createStore, useStore } from "../store";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Row, Rows } from "../ui/Section";
import { Loaded, Notice } from "../ui/States";
import { approve, reloadPreview } from "./connections/queries";
import { AddPostgresDialog } from "./data/AddPostgres";
import { useRights } from "./role";
import { configure, RunSettingsDialog, useReport } from "./RunSettings";
import { VariableDialog } from "./VariableDialog";
import { warningsToShow } from "./warnings";

type Step = { kind: "settings" | "database" } | { kind: "variable"; name: string };

const requested = createStore<{ project: string; warnings: string[] } | undefined>(undefined);

/** Opens the report over the project's screen, with what the import left out or guessed. */
export const showReport = (project: string, warnings: string[] = []): void => requested.set({ project, warnings });

/** While the report is open, nothing behind it repeats what it says. */
export const useIsReportShown = (project: string): boolean => useStore(requested)?.project === project;

const place = (folder: string) => (folder === "." ? "the project's root" : folder);

function Done({ children }: { children: ReactNode }) {
  return (
    <Badge tone="good">
      <Check /> {children}
    </Badge>
  );
}

function Action({ label, about, act }: { label: string; about: string; act: () => unknown }) {
  const doing = useMutation({ mutationFn: async () => act() });
  return (
    <Button isSmall aria-label={`${label} ${about}`} isBusy={doing.isPending} onClick={() => doing.mutate()}>
      {label}
    </Button>
  );
}

interface Part {
  project: string;
  report: ProjectReport;
  onStep: (step: Step) => void;
  onChanged: () => void;
}

function Found({ project, report, onStep, onChanged }: Part) {
  const { framework, folder, package_manager: manager, runs, apps } = report;
  const scripts = runs.map((run) => `“${run.script}” in ${place(run.folder)}`).join(" and ");
  const others = apps.filter((app) => app.folder !== folder && runs.every((run) => run.folder !== app.folder));
  const use = (chosen: string) => configure(project, { folder: chosen, script: "", build_script: "", start_script: "" });
  return (
    <Rows>
      {[
        <Row
          key="/"
          lead={<AppWindow className="text-accent" />}
          title={framework ? `${frameworkName(framework)} in ${place(folder)}` : "No app could be read"}
          detail={[manager && `Installed with ${manager}.`, scripts && `The preview runs ${scripts}.`].join(" ")}
        >
          <Action label="Change" about="how it runs" act={() => onStep({ kind: "settings" })} />
        </Row>,
        ...others.map((app) => (
          <Row
            key={app.folder}
            lead={<AppWindow className="text-faint" />}
            title={`${frameworkName(app.framework)} in ${place(app.folder)}`}
            detail="Another app in this project."
          >
            <Action label="Use" about={app.folder} act={() => use(app.folder).then(onChanged)} />
          </Row>
        )),
      ]}
    </Rows>
  );
}

function Needs({ project, report, onStep, onChanged }: Part) {
  const { isOwner } = useRights(project);
  const owners = (action: ReactNode) => (isOwner ? action : <Badge>For the owner</Badge>);
  const allow = async (host: string) => {
    await approve(project, host);
    void reloadPreview(project);
    onChanged();
  };
  const database = report.database_reason && (
    <Row key="/" lead={<Database className="text-faint" />} title="PostgreSQL" detail={`${plain(report.database_reason)}.`}>
      {report.has_database ? (
        <Done>Added</Done>
      ) : (
        <Action label="Add" about="PostgreSQL" act={() => onStep({ kind: "database" })} />
      )}
    </Row>
  );
  const hosts = report.hosts.map(({ host, reason, approved, allowed }) => (
    <Row
      key={host}
      lead={<Plug className="text-faint" />}
      title={<code>{host}</code>}
      detail={`${reason}. ${allowed ? "Once allowed, the app can send its data there." : "Whoever runs this Redstone must first permit it."}`}
    >
      {approved ? <Done>Allowed</Done> : allowed && owners(<Action label="Allow" about={host} act={() => allow(host)} />)}
    </Row>
  ));
  const variables = report.variables.map(({ name, file, is_set: isSet }) => (
    <Row key={`$${name}`} lead={<KeyRound className="text-faint" />} title={<code>{name}</code>} detail={`${file} lists it.`}>
      {isSet ? <Done>Set</Done> : owners(<Action label="Enter" about={name} act={() => onStep({ kind: "variable", name })} />)}
    </Row>
  ));
  const all = [...(database ? [database] : []), ...hosts, ...variables];
  if (all.length === 0) return <p className="text-soft">It shows no sign of needing a database, a host or a variable.</p>;
  return (
    <>
      <h3 className="-mb-2 font-medium">It seems to need</h3>
      <Rows>{all}</Rows>
    </>
  );
}

interface Props {
  project: string;
  warnings?: string[];
  /** Something was set that a failed start may have lacked. */
  onChanged?: () => void;
  onClose: () => void;
}

export function ReportDialog({ project, warnings = [], onChanged, onClose }: Props) {
  const [query, [step, setStep]] = [useReport(project), useState<Step>()];
  const changed = () => {
    void refresh("project", project, "report");
    onChanged?.();
  };
  const back = () => {
    setStep(undefined);
    changed();
  };
  if (step?.kind === "settings") return <RunSettingsDialog project={project} onClose={back} />;
  if (step?.kind === "database") return <AddPostgresDialog project={project} onClose={back} />;
  if (step?.kind === "variable") {
    const [whose, secret] = [{ project, published: false }, { name: step.name, hosts: [] }];
    return <VariableDialog whose={whose} title={`Enter ${step.name}`} secret={secret} onClose={back} />;
  }
  return (
    <Dialog title="What Redstone found" onClose={onClose}>
      <Loaded query={query}>
        {(report) => {
          const part = { project, report, onStep: setStep, onChanged: changed };
          const all = warningsToShow([...warnings, ...report.warnings]);
          return (
            <>
              {all.length > 0 && <Notice tone="warn">{all.join("\n")}</Notice>}
              <Found {...part} />
              <Needs {...part} />
            </>
          );
        }}
      </Loaded>
      <Button look="strong" className="self-end" onClick={onClose}>
        Done
      </Button>
    </Dialog>
  );
}

/** What `showReport` asked for. On a phone its parent may be hidden, so it is drawn outside. */
export function RequestedReport({ project, onChanged }: Pick<Props, "project" | "onChanged">) {
  const asked = useStore(requested);
  if (asked?.project !== project) return undefined;
  const dialog = <ReportDialog {...asked} onChanged={onChanged} onClose={() => requested.set(undefined)} />;
  return createPortal(dialog, document.body);
}
