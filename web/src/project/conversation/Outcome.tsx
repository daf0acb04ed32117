// How a task ended, said once, in one card.
import { useQuery } from "@tanstack/react-query";
import { ChevronRight, CircleAlert, CircleCheck, CircleStop, Info, TriangleAlert, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { PREFIX } from "../../api/client";
import type { Task } from "../../api/types";
import { count, plain } from "../../format";
import { links } from "../../route";
import { buttonClass } from "../../ui/Button";
import { Enlargeable } from "../../ui/Enlargeable";
import { Output } from "../../ui/Progress";
import { ChangeKind } from "../history/DiffView";
import { receiptOf } from "../history/queries";
import { cautionsOf, Checks } from "../history/Receipt";
import { useTrouble } from "../preview/trouble";
import { endingOf, type Ending } from "./ending";
import { Undo, UndoData, WaysOn } from "./Ways";

const LISTED = 12;

export interface Offers {
  canRetry: boolean;
  canUndo: boolean;
  canUndoData: boolean;
  /** No later task has changed the app, so this one's checks would be taken to speak for it. */
  isPresent: boolean;
}

function Fold({ title, children }: { title: string; children: ReactNode }) {
  return (
    <details className="group min-w-0 flex-1">
      <summary className="flex h-7 w-fit list-none items-center gap-1 rounded-md text-xs text-soft hover:text-ink">
        {title} <ChevronRight className="size-3.5 transition group-open:rotate-90" />
      </summary>
      {children}
    </details>
  );
}

function Cautions({ task }: { task: Task }) {
  return cautionsOf(task).map((caution) => (
    <p key={caution} className="flex gap-2 text-xs leading-5 wrap-anywhere text-soft">
      <Info className="mt-0.75 size-3.5 text-warn" /> {caution}
    </p>
  ));
}

/** The list of tasks leaves these words out. The server gives them only to whoever set the key (K6). */
function ProviderExplanation({ task }: { task: Task }) {
  const words = useQuery(receiptOf(task.project_id, task.id)).data?.provider_explanation;
  if (!words) return null;
  return (
    <figure className="text-xs">
      <figcaption className="font-medium">The provider says:</figcaption>
      <blockquote className="mt-1 border-l-2 pl-2.5 wrap-anywhere text-soft">{words}</blockquote>
    </figure>
  );
}

function Why({ task, ending: { reason, output }, isLive }: { task: Task; ending: Ending; isLive: boolean }) {
  let edits = task.changes.length > 0 ? "What it changed so far is kept." : "Nothing was changed.";
  if (task.undone) edits = "";
  return (
    <>
      <p className="leading-relaxed wrap-anywhere text-soft empty:hidden">
        {[reason && plain(reason).replace(/\.?$/, "."), edits].filter(Boolean).join(" ")}
      </p>
      {isLive && task.error?.code.startsWith("AI_") && <ProviderExplanation task={task} />}
      {output && (
        <Fold title="Technical details">
          <Output text={output} />
        </Fold>
      )}
    </>
  );
}

function Changes({ task: { id, project_id: project, changes } }: { task: Task }) {
  return (
    <Fold title={`${count(changes.length, "file")} changed`}>
      <ul className="pb-1">
        {changes.slice(0, LISTED).map(({ path, kind }) => (
          <li key={path} className="flex items-center gap-2">
            <ChangeKind kind={kind} />
            <a
              href={kind === "deleted" ? links.project(project, "history", id) : links.project(project, "code", path)}
              className="truncate font-mono text-xs leading-6 text-soft hover:text-ink hover:underline"
            >
              {path}
            </a>
          </li>
        ))}
        {changes.length > LISTED && (
          <li className="py-1 pl-6 text-xs text-faint">and {changes.length - LISTED} more</li>
        )}
      </ul>
    </Fold>
  );
}

function verdictOn(task: Task, ending: Ending | undefined, isBroken: boolean) {
  if (task.undone) return ["Undone", Undo2, "text-faint"] as const;
  if (task.status === "cancelled") return [ending?.title, CircleStop, "text-faint"] as const;
  if (ending) return [ending.title, CircleAlert, "text-bad"] as const;
  if (isBroken) return ["The app has a problem", TriangleAlert, "text-warn"] as const;
  return ["Done", CircleCheck, "text-good"] as const;
}

export function Outcome({ task, canRetry, canUndo, canUndoData, isPresent }: Offers & { task: Task }) {
  const trouble = useTrouble(task.project_id);
  const isBroken = isPresent && (trouble === "errors" || trouble === "crash");
  const ending = task.status === "completed" ? undefined : endingOf(task);
  const hasChanges = task.changes.length > 0;
  if (!ending && !hasChanges) return <Cautions task={task} />;
  const [title, Icon, colour] = verdictOn(task, ending, isBroken);
  // What passed then says nothing for the app as it is now.
  let instead = isBroken && !ending ? "The preview says what is wrong." : undefined;
  if (task.undone) instead = "Its changes are no longer in the app.";
  return (
    <div role={ending && canRetry ? "alert" : undefined} className="card flex flex-col gap-2 px-3 py-2.5">
      <div className="flex min-h-7 items-center gap-2">
        <Icon className={colour} />
        <h3 className="flex-1 font-medium">{title}</h3>
        {hasChanges && (
          <div className="-mr-1 flex gap-1">
            {canUndo && <Undo task={task} />}
            <a
              href={links.project(task.project_id, "history", task.id)}
              className={buttonClass("quiet", "h-7 px-2.5 text-xs")}
            >
              Review
            </a>
          </div>
        )}
      </div>
      {ending && <Why task={task} ending={ending} isLive={canRetry} />}
      {hasChanges && (
        <div className="flex items-start gap-3">
          <div className="-mb-1 flex min-w-0 flex-1 flex-col gap-1">
            <div className="flex flex-wrap gap-1.5 text-xs leading-5.5 text-soft empty:hidden">
              {instead ?? (
                <Checks task={{ ...task, checks: task.checks.filter(({ status }) => status !== "unavailable") }} />
              )}
            </div>
            <Changes task={task} />
          </div>
          {task.has_screenshot && (
            <Enlargeable
              src={`${PREFIX}/tasks/${task.id}/screenshot`}
              alt="Screenshot of the app as this task left it"
              className="h-14 w-22 shrink-0 rounded-lg border *:object-cover *:object-top"
            />
          )}
        </div>
      )}
      {!task.undone && <Cautions task={task} />}
      {ending && canRetry && <WaysOn task={task} ending={ending} />}
      {canUndoData && <UndoData task={task} />}
    </div>
  );
}
