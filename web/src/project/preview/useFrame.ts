// The document in the preview's frame: loading it, and hearing what it reports.
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { useStore } from "../../store";
import { previewDataChanges } from "../data/queries";
import { pathOn, reportIn } from "./messages";
import { addressOf, isPassing } from "./usePreview";

const MAX_ERRORS = 10;
const RETRY_MS = 1500;

const CAVEATS = {
  "sign-in": "A sign-in may not stick here, because browsers restrict the cookies of a page in a frame.",
  "no-storage": "Your browser gives a page in a frame no storage, so here the app forgets its data on a reload.",
};

/** `origin` is empty while there is no app. `version` changes when the project's files have. */
export function useFrame(project: string, origin: string, version: string | undefined) {
  const element = useRef<HTMLIFrameElement>(null);
  const [page, setPage] = useState<{ src: string; loads: number }>();
  const [path, setPath] = useState("/");
  const [errors, setErrors] = useState<string[]>([]);
  const [caveat, setCaveat] = useState<keyof typeof CAVEATS>();
  // Its ticket is spent, so an app that comes back at the same address needs a new page.
  if (origin === "" && page) setPage(undefined);
  const isMounted = useRef(true);
  useEffect(() => () => void (isMounted.current = false), []);

  const { mutate: load } = useMutation({
    mutationFn: (wanted: string) => addressOf(project, wanted),
    retry: (_, error) => isMounted.current && isPassing(error),
    retryDelay: RETRY_MS,
    onSuccess: (src, wanted) => {
      setPage((before) => ({ src, loads: (before?.loads ?? 0) + 1 }));
      setPath(wanted);
      setErrors([]);
    },
  });

  useEffect(() => {
    const onMessage = (event: MessageEvent<unknown>) => {
      const report = reportIn(event, element.current?.contentWindow, origin);
      if (!report) return;
      const { kind, text } = report;
      if (kind === "load") setErrors([]);
      if (kind === "load" || kind === "path") setPath(pathOn(origin, text));
      if (kind === "sign-in" || kind === "no-storage") setCaveat(kind);
      if (kind === "error")
        setErrors((seen) => (seen.includes(text) || seen.length >= MAX_ERRORS ? seen : [...seen, text]));
    };
    addEventListener("message", onMessage);
    return () => removeEventListener("message", onMessage);
  }, [origin]);

  // A hot update does not say whether it cured an error. A fresh page throws it again if not.
  const data = useStore(previewDataChanges);
  const seen = useRef({ origin: "", version, data });
  useEffect(() => {
    const before = seen.current;
    const isStale =
      origin !== before.origin || data !== before.data || (version !== before.version && errors.length > 0);
    seen.current = { origin, version, data };
    if (origin && isStale) load(path);
  }, [origin, version, data, errors, path, load]);

  const isCurrent = origin !== "" && page?.src.startsWith(`${origin}/`);
  return {
    element,
    page: isCurrent ? page : undefined,
    path,
    errors,
    caveat: caveat && CAVEATS[caveat],
    load,
    dismissErrors: () => setErrors([]),
  };
}
