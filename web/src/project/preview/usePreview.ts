// A project's dev server: its state, and starting and stopping it.
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { answer, api, AS_EVENTS, at, follow } from "../../api/client";
import { ApiError, hasCode } from "../../api/errors";
import { POLL_MS, refresh, SHOWN_IN_PLACE } from "../../api/queries";
import type { Preview, PreviewEvent } from "../../api/types";
import { explain } from "../../format";
import { toast } from "../../ui/Toasts";
import { causeOfRefusal } from "./remedies";

const ROUTE = "/projects/{project}/preview";

export const isUp = (preview?: Preview): boolean => ["running", "frozen", "asleep"].includes(preview?.state ?? "");

/** The connection or the session is gone, and will be back. */
export const isPassing = (error: unknown): boolean =>
  hasCode(error, "UNAVAILABLE") || hasCode(error, "UNAUTHENTICATED");

/** A private preview's ticket works once, so each load needs an address of its own. */
export async function addressOf(project: string, path: string): Promise<string> {
  const { url, origin } = await answer(api.GET(ROUTE, at({ project })));
  if (!url) throw new Error("The preview is stopped.");
  return url.includes("?") ? `${url}&to=${encodeURIComponent(path)}` : origin + path;
}

export const usePreviewStatus = (project: string) =>
  useQuery({
    queryKey: ["project", project, "preview"],
    queryFn: () => answer(api.GET(ROUTE, at({ project }))),
    refetchInterval: (query) => (query.state.data?.state === "starting" ? 1000 : POLL_MS),
    gcTime: 0,
  });

export interface Failure {
  cause: string;
  message: string;
}

/** A failed preview knows its cause better than the call that started it. */
function failureOf(preview: Preview | undefined, error: Error | null): Failure | undefined {
  if (isUp(preview)) return undefined;
  const code = error instanceof ApiError ? error.code : "";
  if (preview?.state === "failed") return { cause: preview.cause, message: preview.failure };
  // Somebody stopped it as it started.
  if (!error || code === "CANCELLED") return undefined;
  return { cause: causeOfRefusal(code, error.message), message: error.message };
}

/** Starts the preview when the screen opens, and again after `version` changes if it has failed. */
export function usePreview(project: string, version: string | undefined) {
  const [step, setStep] = useState("");
  const status = usePreviewStatus(project);
  const onSettled = () => refresh("project", project, "preview");
  const start = useMutation({
    mutationFn: (how: "start" | "restart") => {
      const options = { ...at({ project }), ...AS_EVENTS };
      const events = how === "start" ? api.POST(ROUTE, options) : api.POST(`${ROUTE}/restart`, options);
      return follow(events, ({ progress }: PreviewEvent) => progress?.step && setStep(progress.step));
    },
    onMutate: () => setStep(""),
    // The app may run on as it was, and then nothing in its place would tell.
    onError: (error, how) => {
      if (how === "restart" && !hasCode(error, "PREVIEW_FAILED")) toast(explain(error), { isError: true });
    },
    onSettled,
    meta: SHOWN_IN_PLACE,
  });
  const stop = useMutation({ mutationFn: () => api.DELETE(ROUTE, at({ project })), onMutate: start.reset, onSettled });

  const state = status.data?.state;
  const failure = failureOf(status.data, start.error);
  const tried = useRef<string>(undefined);
  const [{ mutate, reset, isPending }, hasFailed] = [start, failure !== undefined];
  useEffect(() => {
    if (!state || version === undefined || isPending || tried.current === version) return;
    const isFirst = tried.current === undefined;
    tried.current = version;
    if (hasFailed || (isFirst && (state === "stopped" || state === "starting"))) mutate("start");
  }, [state, version, hasFailed, isPending, mutate]);

  // A start that never arrived is made again once the server answers, and one that did is forgotten.
  const isBack = isPassing(start.error) && status.dataUpdatedAt > start.submittedAt + POLL_MS;
  useEffect(() => {
    if (isBack && state === "stopped") mutate("start");
    else if (isBack) reset();
  }, [isBack, state, mutate, reset]);

  const isRestarting = isPending && start.variables === "restart";
  return { status, step, failure, start, stop, isRestarting, isStarting: isPending || state === "starting" };
}
