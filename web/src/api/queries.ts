// The cache of what the server has said, and the queries that several screens share.
import {
  MutationCache,
  notifyManager,
  QueryCache,
  QueryClient,
  queryOptions,
  useQuery,
} from "@tanstack/react-query";
import { explain } from "../format";
import { toast } from "../ui/Toasts";
import { answer, api } from "./client";
import { hasCode } from "./errors";
import { listFiles } from "./fileList";
import type { FileEntry, User } from "./types";

/** How often a project's screen looks for what another tab or the command line has done. */
export const POLL_MS = 5000;
const QUEUE_POLL_MS = 1000;

/** For a mutation whose form shows the error itself. Any other shows it in a toast. */
export const SHOWN_IN_PLACE = { isShownInPlace: true };

function noticeSignOut(error: Error) {
  if (hasCode(error, "UNAUTHENTICATED") && cache.getQueryData(["session"])) void refresh("session");
}

// By default a screen hears of a mutation after a timer, and until then its button can be pressed again.
notifyManager.setScheduler(queueMicrotask);

export const cache = new QueryClient({
  // The browser calls itself offline without the internet, which a local Redstone does not need.
  defaultOptions: {
    queries: { networkMode: "always", retry: (count, error) => count < 2 && hasCode(error, "UNAVAILABLE") },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({
    onError: (error, _variables, _result, mutation) => {
      noticeSignOut(error);
      if (!mutation.meta?.isShownInPlace) toast(explain(error), { isError: true });
    },
  }),
});

export const refresh = (...queryKey: string[]): Promise<void> => cache.invalidateQueries({ queryKey });

/** Asks again for all that follows from a project's files. */
export const refreshFiles = (project: string): Promise<void> => refresh("project", project, "files");

/** Null when nobody is signed in. */
export const useSession = () =>
  useQuery({
    queryKey: ["session"],
    queryFn: (): Promise<User | null> =>
      answer(api.GET("/session")).catch((error) => (hasCode(error, "UNAUTHENTICATED") ? null : Promise.reject(error))),
    // It follows a change of role, and a sign-in in another tab.
    refetchInterval: ({ state }) => state.data !== undefined && POLL_MS,
    retry: false,
  });

export const useServer = () =>
  useQuery({ queryKey: ["server"], queryFn: () => answer(api.GET("/server")), refetchInterval: 3 * POLL_MS });

export const useSpending = () =>
  useQuery({ queryKey: ["spending"], queryFn: () => answer(api.GET("/spending")), refetchInterval: 6 * POLL_MS });

export const useStarters = () =>
  useQuery({ queryKey: ["starters"], queryFn: async () => (await answer(api.GET("/starters"))).starters });

export const useFiles = (project: string) =>
  useQuery({
    queryKey: ["project", project, "files", "list"],
    queryFn: (): Promise<FileEntry[]> => listFiles(project, cache.getQueryData(["project", project, "files", "list"])),
    structuralSharing: false,
    refetchInterval: POLL_MS,
  });

/** A page of a project's tasks, newest first. */
export const tasksFrom = (project: string, page_token: string) =>
  answer(api.GET("/projects/{project}/tasks", { params: { path: { project }, query: { page_size: 30, page_token } } }));

/** Only this page is polled, however long the conversation is. */
export const newestTasksOf = (project: string) =>
  queryOptions({
    queryKey: ["project", project, "tasks"],
    queryFn: () => tasksFrom(project, ""),
    // A queued task starts by itself, and nothing follows its events until then.
    refetchInterval: ({ state }) =>
      state.data?.tasks.some((task) => task.status === "queued") ? QUEUE_POLL_MS : POLL_MS,
  });

export const useTasks = (project: string) => useQuery({ ...newestTasksOf(project), select: ({ tasks }) => tasks });

export const useRunningTask = (project: string) => useTasks(project).data?.find((task) => task.status === "running");
