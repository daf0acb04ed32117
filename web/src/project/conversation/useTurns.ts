// The part of a conversation that is on the screen: two pages at most, however far back one goes.
import { keepPreviousData, queryOptions, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { cache, newestTasksOf, tasksFrom } from "../../api/queries";

/** An earlier task changes only when it is undone, and that changes the files too. */
const pageOf = (project: string, token: string) =>
  queryOptions({
    queryKey: ["project", project, "files", "earlier tasks", token],
    queryFn: () => tasksFrom(project, token),
    enabled: token !== "",
    staleTime: Infinity,
    placeholderData: keepPreviousData,
  });

export function useTurns(project: string) {
  const newest = useQuery(newestTasksOf(project));
  // The token of each page that was gone back through.
  const [trail, setTrail] = useState<string[]>([]);
  const isAtLatest = trail.length < 2;
  // The page before the newest begins later with each new task.
  const tokens = trail.length === 1 ? [newest.data?.next_page_token ?? ""] : trail;
  const later = useQuery(pageOf(project, tokens.at(-2) ?? ""));
  const earlier = useQuery(pageOf(project, tokens.at(-1) ?? ""));
  const pages = [(isAtLatest ? newest : later).data, ...(trail.length > 0 ? [earlier.data] : [])];
  const next = pages.at(-1)?.next_page_token ?? "";

  const move = useMutation({
    mutationFn: (to: string[]) => Promise.all(to.slice(-2).map((token) => cache.fetchQuery(pageOf(project, token)))),
    onSuccess: (_, to) => setTrail(to),
  });
  return {
    newest,
    /** Oldest first. */
    shown: pages.flatMap((page) => page?.tasks ?? []).toReversed(),
    isAtLatest,
    hasEarlier: next !== "",
    isMoving: move.isPending,
    showEarlier: () => move.mutate([...tokens, next]),
    showLater: () => move.mutate(tokens.slice(0, -1)),
    showLatest: () => setTrail([]),
  };
}
