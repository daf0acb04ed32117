// A project's dev server: its state, and starting and stopping it.
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { answer, api, AS_EVENTS, at, follow } from "../../api/client";
import { POLL_MS, refresh, SHOWN_IN_PLACE } from "../../api/queries";
import type { Preview, PreviewEvent } from "../../api/types";

const ROUTE = "/projects/{project}/preview";

export const isUp = (preview?: Preview): boolean => ["running", "frozen", "asleep"].includes(preview?.state ?? "");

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

/** Starts the preview when the screen opens, and again after `version` changes if it has failed. */
export function usePreview(project: string, version: string | undefined) {
  const [step, setStep] = useState("");
  const status = usePreviewStatus(project);
  const onSettled = () => refresh("project", project, "preview");
  const start = useMutation({
    mutationFn: () =>
      follow(
        api.POST(ROUTE, { ...at({ project }), ...AS_EVENTS }),
        ({ progress }: PreviewEvent) => progress?.step && setStep(progress.step),
      ),
    onMutate: () => setStep(""),
    onSettled,
    meta: SHOWN_IN_PLACE,
  });
  const stop = useMutation({ mutationFn: () => api.DELETE(ROUTE, at({ project })), onMutate: start.reset, onSettled });

  const state = status.data?.state;
  const failure = isUp(status.data)
    ? undefined
    : (start.error?.message ?? (state === "failed" ? status.data?.failure : undefined));
  const tried = useRef<string>(undefined);
  const { mutate, isPending } = start;
  useEffect(() => {
    if (!state || version === undefined || isPending || tried.current === version) return;
    const isFirst = tried.current === undefined;
    tried.current = version;
    if (failure !== undefined || (isFirst && (state === "stopped" || state === "starting"))) mutate();
  }, [state, version, failure, isPending, mutate]);

  return { status, step, failure, start, stop, isStarting: isPending || state === "starting" };
}

export const isMigrationFailure = (failure: string): boolean => /^.*\bthe migrations \(/.test(failure);
