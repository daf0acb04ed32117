// A project's tasks, oldest first, above the box for the next one.
import { ArrowDown, MessageSquare } from "lucide-react";
import { memo, useEffect, useEffectEvent, useLayoutEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { refresh, refreshFiles, useSession } from "../../api/queries";
import type { ProjectDetails, Task } from "../../api/types";
import { Obstacle } from "../../prompt/ModelStatus";
import { Button } from "../../ui/Button";
import { Empty, Loaded, Notice } from "../../ui/States";
import { useStickToEnd } from "../../ui/useStickToEnd";
import { Requests } from "../connections/Requests";
import { KeyOffers } from "../KeyOffers";
import { useIsShared } from "../members/queries";
import { useRights } from "../role";
import { sentHere } from "../useStartTask";
import { warningsToShow } from "../warnings";
import { ForTheOwner, TroubleNotice, ViewOnly } from "./Notices";
import { PromptBox } from "./PromptBox";
import { Queue } from "./Queue";
import { Turn } from "./Turn";
import { useTurns } from "./useTurns";

const isQueued = (task: Task) => task.status === "queued";
const wasWithdrawn = (task: Task) => task.status === "cancelled" && task.never_started;

/** Which of the latest turns, oldest first, each action belongs to. */
function offersAmong(turns: Task[]) {
  const started = turns.filter((task) => !task.never_started);
  // A task that changed nothing takes away neither a plan's approval nor an undo.
  const changes = started.filter((task) => task.changes.length > 0 && task.snapshot);
  const standing = changes.findLastIndex((task) => !task.undone);
  const wasSentAgain = (task: Task) => turns.findLast(({ prompt }) => prompt === task.prompt) !== task;
  return {
    plan: started.findLast((task) => task.mode !== "ask"),
    undo: changes[standing],
    undoData: changes[standing + 1],
    canRetry: (task: Task) => (task.never_started ? !wasSentAgain(task) : task === started.at(-1)),
  };
}

/** Keeps a turn where it is on the screen while pages come and go around it. */
function usePlace(first?: string) {
  const list = useRef<HTMLDivElement>(null);
  const kept = useRef<{ turn: Element; top: number; first?: string }>(undefined);
  useLayoutEffect(() => {
    if (!kept.current || kept.current.first === first) return;
    const { turn, top } = kept.current;
    if (turn.isConnected) list.current?.parentElement?.scrollBy(0, turn.getBoundingClientRect().top - top);
    kept.current = undefined;
  }, [first]);
  const keep = (index: number) => {
    const turn = [...(list.current?.querySelectorAll("article") ?? [])].at(index);
    kept.current = turn && { turn, top: turn.getBoundingClientRect().top, first };
  };
  return { list, keep, toEnd: () => list.current?.parentElement?.scrollTo(0, list.current.scrollHeight) };
}

export const Conversation = memo(function Conversation({ project }: { project: ProjectDetails }) {
  const { id, owner } = project;
  const [{ canEdit, isOwner }, me] = [useRights(id), useSession().data?.name];
  const isShared = useIsShared(id);
  const { newest, shown, isAtLatest, ...pages } = useTurns(id);
  const turns = shown.filter((task) => !isQueued(task) && !wasWithdrawn(task));
  const latest = newest.data?.tasks.find((task) => !isQueued(task) && !task.never_started);
  const isIdle = latest?.status !== "running";
  const offers = offersAmong(isAtLatest ? turns : []);
  const mayAct = canEdit && isAtLatest;
  const warnings = canEdit && isIdle && isAtLatest ? warningsToShow(project.warnings) : [];
  useEffect(() => void Promise.all([refreshFiles(id), refresh("spending")]), [id, latest?.id, latest?.status]);

  const [stickToEnd, { list, keep, toEnd }] = [useStickToEnd(), usePlace(turns[0]?.id)];
  const toLatest = () => {
    if (!isAtLatest) flushSync(pages.showLatest);
    toEnd();
  };
  const onSent = useEffectEvent(toLatest);
  useEffect(() => sentHere.subscribe(() => onSent()), []);
  const turnPage = (keptTurn: number, show: () => void) => {
    keep(keptTurn);
    show();
  };

  return (
    <section aria-label="Conversation" className="flex min-h-0 flex-1 flex-col">
      <div ref={stickToEnd} className="relative min-h-0 flex-1 overflow-y-auto mask-y-from-[calc(100%-0.75rem)]">
        <div ref={list} className="flex min-h-full flex-col gap-7 px-4 py-3 max-md:justify-end">
          {pages.hasEarlier && (
            <Button
              isSmall
              className="self-center"
              isBusy={pages.isMoving}
              onClick={() => turnPage(0, pages.showEarlier)}
            >
              Show earlier tasks
            </Button>
          )}
          <Loaded query={newest}>
            {() =>
              turns.length > 0 ? (
                turns.map((task) => (
                  <Turn
                    key={task.id}
                    task={task}
                    author={task.user === me ? (isShared ? "You" : "") : task.user}
                    canAnswer={canEdit}
                    canRetry={mayAct && offers.canRetry(task)}
                    canApprove={mayAct && isIdle && task === offers.plan}
                    canUndo={mayAct && isIdle && task === offers.undo}
                    canUndoData={mayAct && isIdle && task === offers.undoData}
                    isPresent={task === offers.undo}
                  />
                ))
              ) : (
                <Empty icon={MessageSquare} title={canEdit ? "What should this app do?" : "No tasks yet"}>
                  {canEdit
                    ? "Describe a feature, a look or a bug. You can watch each step, and undo any task."
                    : "What the project's editors ask for appears here."}
                </Empty>
              )
            }
          </Loaded>
          {!isAtLatest && (
            <Button
              isSmall
              className="self-center"
              isBusy={pages.isMoving}
              onClick={() => turnPage(-1, pages.showLater)}
            >
              Show later tasks
            </Button>
          )}
          {newest.data?.tasks.length === 0 && <KeyOffers project={id} published={false} />}
          {warnings.length > 0 && <Notice tone="warn">{warnings.join("\n")}</Notice>}
        </div>
      </div>
      <div className="relative flex flex-col gap-2 px-3 pb-1.5">
        {!isAtLatest && (
          <Button
            isSmall
            icon={ArrowDown}
            className="absolute right-4 bottom-full mb-3 rounded-full!"
            onClick={toLatest}
          >
            Latest
          </Button>
        )}
        {isIdle && <TroubleNotice project={id} />}
        {canEdit && <Obstacle />}
        {isOwner ? <Requests project={id} /> : canEdit && <ForTheOwner project={id} owner={owner} />}
        <Queue tasks={newest.data?.tasks.filter(isQueued).toReversed() ?? []} me={me} />
        {canEdit ? <PromptBox project={id} hasTasks={!!latest} /> : <ViewOnly owner={owner} />}
      </div>
    </section>
  );
});
