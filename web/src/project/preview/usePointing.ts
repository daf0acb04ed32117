// Asks the page in the frame for an element, and hands it to the prompt's box.
import { useMutation } from "@tanstack/react-query";
import { useEffect, useEffectEvent, useState, type RefObject } from "react";
import { flushSync } from "react-dom";
import { answer, api } from "../../api/client";
import { useFiles } from "../../api/queries";
import { promptKey } from "../../drafts";
import { changeExtras } from "../../prompt/extras";
import { go, links } from "../../route";
import { readFile } from "../content";
import { MAX_EDITABLE_BYTES, textIn } from "../files/text";
import { locate } from "./locate";
import { pickIn, reportIn, type Picked } from "./messages";

export function usePointing(
  project: string,
  origin: string,
  frame: RefObject<HTMLIFrameElement | null>,
  isShown: boolean,
) {
  const files = useFiles(project);
  const [isWanted, setWanted] = useState(false);
  // A page whose policy keeps Redstone's script out never reports, and could not answer either.
  const [heard, setHeard] = useState({ origin: "", loads: 0 });
  const isPossible = origin !== "" && heard.origin === origin;
  if (isWanted && !(isShown && isPossible)) setWanted(false);

  const locating = useMutation({
    mutationFn: async (picked: Picked) => {
      const entries = (await files.refetch()).data ?? [];
      return locate(picked, {
        paths: entries.filter(({ size, secret }) => !secret && size <= MAX_EDITABLE_BYTES).map(({ path }) => path),
        read: async (path) => textIn((await readFile(project, path)).bytes).text ?? "",
        search: async (query) => {
          const params = { path: { project }, query: { query } };
          return (await answer(api.GET("/projects/{project}/search", { params }))).hits.map(({ path }) => path);
        },
      });
    },
    onSuccess: (element) => {
      changeExtras(promptKey(project), { element });
      // A phone shows the prompt's box only in place of the preview.
      if (isShown) go(links.project(project));
      requestAnimationFrame(() => document.getElementById(promptKey(project))?.focus());
    },
  });

  const onMessage = useEffectEvent((event: MessageEvent<unknown>) => {
    const page = frame.current?.contentWindow;
    if (reportIn(event, page, origin)?.kind === "load") setHeard(({ loads }) => ({ origin, loads: loads + 1 }));
    // The page gets one answer for each time that the person asks, and none otherwise.
    const pick = isWanted ? pickIn(event, page, origin) : undefined;
    if (pick) flushSync(() => setWanted(false));
    if (pick?.picked) locating.mutate(pick.picked);
  });
  useEffect(() => {
    const listener = (event: MessageEvent<unknown>) => onMessage(event);
    const onKey = ({ key }: KeyboardEvent) => key === "Escape" && setWanted(false);
    addEventListener("message", listener);
    addEventListener("keydown", onKey);
    return () => {
      removeEventListener("message", listener);
      removeEventListener("keydown", onKey);
    };
  }, []);

  // A page that has just loaded is asked again.
  useEffect(() => {
    if (!isWanted) return undefined;
    const page = frame.current?.contentWindow;
    const tell = (isOn: boolean) => page?.postMessage({ redstone: "point", isOn }, heard.origin);
    tell(true);
    return () => tell(false);
  }, [isWanted, heard, frame]);

  return { isPossible, isOn: isWanted, isLocating: locating.isPending, toggle: () => setWanted(!isWanted) };
}
