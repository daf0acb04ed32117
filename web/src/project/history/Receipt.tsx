// What Redstone saw a task do, as opposed to what the model says that it did.
import { Check, Minus, X } from "lucide-react";
import type { Task } from "../../api/types";
import { amount, capitalized, count, duration, plain } from "../../format";
import { Badge } from "../../ui/Bits";
import { Notice } from "../../ui/States";
import { DiffView } from "./DiffView";
import { Trial } from "./Trial";

export function Checks({ task }: { task: Task }) {
  return task.checks.map(({ check, status, stale }) => {
    const name = capitalized(check);
    if (status === "unavailable") {
      return <Badge key={check}>{check === "page" ? "Page not checked" : `No ${check}`}</Badge>;
    }
    const [tone, Icon] = stale
      ? (["warn", Minus] as const)
      : status === "passed"
        ? (["good", Check] as const)
        : (["bad", X] as const);
    return (
      <Badge key={check} tone={tone}>
        <Icon /> {name} {status}
        {stale && ", before later edits"}
      </Badge>
    );
  });
}

export function cautionsOf(task: Task): string[] {
  const about = (lead: string, names: string[]) => (names.length > 0 ? [`${lead}: ${names.join(", ")}`] : []);
  return [
    ...task.warnings.map(plain),
    ...about("It edited what decides the checks, so a pass may mean less", task.check_config_edits),
    ...about("Something like a credential was hidden from the model in", task.masked_files),
    ...about("An install was refused these hosts", task.hosts_denied),
  ];
}

export function Receipt({ task }: { task: Task }) {
  const about = task.usage?.estimated ? "~" : "";
  const tokens = (number = 0) => `${about}${number.toLocaleString("en")}`;
  const figures = [
    ["Result", capitalized(task.status.replace("_", " ")) + (task.undone ? ", then undone" : "")],
    ["Asked by", task.user],
    ["Time", duration(task.duration_ms)],
    ["Steps", task.repair_rounds ? `${task.steps}, ${count(task.repair_rounds, "repair")}` : task.steps],
    ["Tokens in / out", `${tokens(task.usage?.input_tokens)} / ${tokens(task.usage?.output_tokens)}`],
    ["Mode", capitalized(task.mode)],
    ["Cost", task.priced ? about + amount(task.cost) : ""],
    ["Model", task.model],
  ].filter(([, value]) => value !== "");
  const cautions = cautionsOf(task);
  const lists = Object.entries({
    "Packages added": task.packages_added,
    "Packages removed": task.packages_removed,
    "Hosts reached": task.hosts_allowed,
  });
  return (
    <>
      <dl className="grid grid-cols-2 gap-x-6 gap-y-3 rounded-lg bg-canvas p-3.5 xl:grid-cols-4">
        {figures.map(([name, value]) => (
          <div key={name} className={name === "Model" ? "col-span-2" : ""}>
            <dt className="text-xs text-faint">{name}</dt>
            <dd className="font-medium tabular-nums wrap-anywhere">{value}</dd>
          </div>
        ))}
        {lists
          .filter(([, names]) => names.length > 0)
          .map(([name, names]) => (
            <div key={name} className="col-span-full">
              <dt className="text-xs text-faint">{name}</dt>
              <dd className="font-mono text-xs leading-5 wrap-anywhere">{names.join(", ")}</dd>
            </div>
          ))}
      </dl>
      <div className="flex flex-wrap gap-1.5 empty:hidden">
        <Checks task={task} />
      </div>
      {cautions.length > 0 && <Notice tone="warn">{cautions.join("\n")}</Notice>}
      <Trial task={task} isOpen />
      <DiffView changes={task.changes} diff={task.diff} truncated={task.diff_truncated} />
    </>
  );
}
