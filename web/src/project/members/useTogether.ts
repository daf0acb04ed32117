// Follows what others do in a project: refreshes what they changed, and says who it was.
import { useEffect, useRef } from "react";
import { api, AS_EVENTS, follow } from "../../api/client";
import { hasCode } from "../../api/errors";
import { POLL_MS, refresh, refreshFiles, useSession } from "../../api/queries";
import type { Activity } from "../../api/types";
import { createStore, useStore } from "../../store";
import { toast } from "../../ui/Toasts";
import { useIsShared } from "./queries";

const SHARED_POLL_MS = 1500;

const MAY_CHANGE_ANY_FILE = /^(task\.start|tool\.edit|git\.pull|project\.(undo|restore|update))$/;

const NEWS: Record<string, (subject: string) => string> = {
  "file.write": (path) => `saved ${path}`,
  "file.move": (path) => `moved ${path}`,
  "file.delete": (path) => `deleted ${path}`,
  "file.recover": (path) => `brought back ${path}`,
  "tool.edit": () => "edited the code with their own agent",
  "task.start": () => "started a task",
  "task.cancel": () => "stopped a task",
  "project.undo": () => "undid the last change",
  "project.restore": () => "went back to an earlier snapshot",
  "project.update": () => "imported new code",
  "project.transfer": (heir) => `handed the project over to ${heir}`,
  "git.pull": () => "is pulling from the repository",
};

/** The latest changes to files in the open project, newest first. */
const edits = createStore<{ project: string; path: string; user: string }[]>([]);

/** Who last changed the file, or a folder that it is in, if that was someone else since the screen opened. */
export function useLastEditor(project: string, path: string): string | undefined {
  const me = useSession().data?.name;
  const last = useStore(edits).find((edit) => edit.project === project && `${path}/`.startsWith(`${edit.path}/`));
  return last?.user === me ? undefined : last?.user;
}

function refresherFor(project: string) {
  const due = new Set<string>();
  // A burst of saves is one refresh.
  const flush = () => {
    if (due.has("all")) void refresh("project", project);
    else if (due.has("file")) void refreshFiles(project);
    if (!due.has("all") && due.has("task")) void refresh("project", project, "tasks");
    due.clear();
  };
  return (action: string) => {
    if (due.size === 0) setTimeout(flush, 100);
    const group = action.split(".")[0];
    due.add(group === "file" || group === "task" ? group : "all");
  };
}

/** Call it once, in the project's screen. */
export function useTogether(project: string): void {
  const [me, isShared] = [useSession().data?.name, useIsShared(project)];
  const seen = useRef<{ project: string; after: number }>(undefined);
  useEffect(() => () => edits.set([]), [project]);
  useEffect(() => {
    const refreshAfter = refresherFor(project);
    let [isOver, call, pause] = [false, new AbortController(), 0];

    const hear = ({ user, action, subject }: Activity) => {
      if (action.startsWith("file.")) edits.set([{ project, path: subject, user }, ...edits.get().slice(0, 199)]);
      if (MAY_CHANGE_ANY_FILE.test(action)) edits.set([]);
      const isAboutRoles = action.startsWith("member.") || action === "project.transfer";
      if (user !== me || isAboutRoles) refreshAfter(action);
      if (user !== me && action in NEWS) toast(`${user} ${NEWS[action](subject)}`);
    };

    const ask = async () => {
      // The first answer is the past, which the screen already shows.
      const known = seen.current?.project === project ? seen.current : undefined;
      const place = known ?? { project, after: 0 };
      // A browser has six connections for all of its tabs, so only the tab in use holds one. The others poll.
      const query = { after: place.after, follow: !!known && isShared && document.hasFocus() };
      call = new AbortController();
      const params = { path: { project }, query };
      const events = api.GET("/projects/{project}/activity", { params, signal: call.signal, ...AS_EVENTS });
      const error = await follow(events, (entry: Activity) => {
        place.after = entry.sequence;
        if (known) hear(entry);
      }).catch((cause: unknown) => cause);
      if (isOver) return;
      if (!error) seen.current = place;
      if (hasCode(error, "NOT_FOUND")) void refresh("project", project, "files", "details");
      if (hasCode(error, "UNAUTHENTICATED")) void refresh("session");
      const wait = isShared ? SHARED_POLL_MS : POLL_MS;
      pause = window.setTimeout(ask, !known && !error && isShared ? 0 : wait);
    };

    const letGo = () => call.abort();
    // With the focus in the preview's frame, leaving the tab is no blur.
    addEventListener("blur", letGo);
    document.addEventListener("visibilitychange", letGo);
    if (me) void ask();
    return () => {
      isOver = true;
      letGo();
      clearTimeout(pause);
      removeEventListener("blur", letGo);
      document.removeEventListener("visibilitychange", letGo);
    };
  }, [project, me, isShared]);
}
