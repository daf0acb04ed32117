// The output of the preview's server or of the published app's, as it comes.
import { Eraser, SquareTerminal } from "lucide-react";
import { useEffect, useState } from "react";
import { api, AS_EVENTS, follow } from "../api/client";
import type { Progress } from "../api/types";
import { setDraft, useDrafts } from "../drafts";
import { plain, withoutEscapes } from "../format";
import { Button } from "../ui/Button";
import { BAR } from "../ui/Split";
import { Empty } from "../ui/States";
import { useStickToEnd } from "../ui/useStickToEnd";
import { afterMark, markOf, type Received } from "./clearedLog";
import { usePreviewStatus } from "./preview/usePreview";
import { Sides } from "./Sides";

const KEPT_CHARACTERS = 200_000;
const RECONNECT_MS = 2000;
/** A busy app prints faster than a page can be drawn. */
const DRAW_MS = 100;

const textOf = ({ stdout, stderr, step, notice }: Progress) => stdout ?? stderr ?? `» ${plain(step ?? notice ?? "")}\n`;

function useLog(project: string, published: boolean) {
  const [received, setReceived] = useState<Received>({ text: "", dropped: 0 });
  const [isCutOff, setCutOff] = useState(false);
  useEffect(() => {
    const ending = new AbortController();
    const connect = async () => {
      // Each connection begins with the recent output again.
      let [text, dropped, isDue] = ["", 0, false];
      const draw = () => {
        const excess = Math.max(0, text.length - KEPT_CHARACTERS);
        [text, dropped, isDue] = [text.slice(excess), dropped + excess, false];
        if (!ending.signal.aborted) setReceived({ text, dropped });
      };
      const onEvent = (event: Progress) => {
        text += textOf(event);
        if (!isDue) setTimeout(draw, DRAW_MS);
        isDue = true;
      };
      const params = { path: { project }, query: { follow: true } };
      const route = published ? "/projects/{project}/app/logs" : "/projects/{project}/logs";
      const log = api.GET(route, { params, signal: ending.signal, ...AS_EVENTS }).then((opened) => {
        setCutOff(false);
        return opened;
      });
      await follow(log, onEvent).catch(() => setCutOff(!ending.signal.aborted));
      if (!ending.signal.aborted) setTimeout(connect, RECONNECT_MS);
    };
    void connect();
    return () => ending.abort();
  }, [project, published]);
  return { received, isCutOff };
}

/** A preview that was stopped and started has a new address and a new log, though it may print the same. */
function useClearing(project: string, published: boolean, received: Received) {
  const [key, origin] = [`cleared log:${project}:${published}`, usePreviewStatus(project).data?.origin];
  const cleared = useDrafts()[key];
  const applies = cleared && (published || !origin || cleared.base === origin);
  return {
    text: applies ? afterMark(received, JSON.parse(cleared.text)) : received.text,
    clear: () => setDraft(key, { text: JSON.stringify(markOf(received)), base: origin }),
    showAll: () => setDraft(key, undefined),
  };
}

export function Logs({ project, published = false }: { project: string; published?: boolean }) {
  const [{ received, isCutOff }, stickToEnd] = [useLog(project, published), useStickToEnd()];
  const { text, clear, showAll } = useClearing(project, published, received);
  const hasHidden = text.length < received.text.length;
  return (
    <>
      <div className={`${BAR} gap-3 pr-2 pl-4`}>
        <h2 className="font-medium max-sm:not-nth-last-2:sr-only">Logs</h2>
        <Sides project={project} place="logs" published={published} />
        <Button isSmall look="quiet" icon={Eraser} disabled={!text} className="ml-auto" onClick={clear}>
          Clear
        </Button>
      </div>
      {text ? (
        <div ref={stickToEnd} role="log" aria-label="Output" tabIndex={0} className="flex-1 overflow-y-auto -outline-offset-2">
          <pre className="p-4 text-xs leading-5 whitespace-pre-wrap wrap-anywhere text-soft">
            {withoutEscapes(text)}
          </pre>
        </div>
      ) : (
        <Empty icon={SquareTerminal} title={hasHidden ? "Nothing new since you cleared it" : "No output yet"}>
          What the {published ? "published app" : "preview"} reports while it runs appears here.
        </Empty>
      )}
      <div className="flex h-10 shrink-0 items-center border-t pr-2 pl-4 text-xs text-soft">
        <output className="flex-1">{isCutOff ? "Reconnecting…" : "New lines appear as they come."}</output>
        {hasHidden && (
          <Button isSmall look="quiet" onClick={showAll}>
            Show cleared lines
          </Button>
        )}
      </div>
    </>
  );
}
