// The output of the preview's server or of the published app's, as it comes.
import { Eraser, SquareTerminal } from "lucide-react";
import { useEffect, useState } from "react";
import { api, AS_EVENTS, follow } from "../api/client";
import type { Progress } from "../api/types";
import { withoutEscapes } from "../format";
import { Badge } from "../ui/Bits";
import { IconButton } from "../ui/Button";
import { BAR } from "../ui/Split";
import { Empty } from "../ui/States";
import { useStickToEnd } from "../ui/useStickToEnd";

const KEPT_CHARACTERS = 200_000;
const RECONNECT_MS = 2000;

const textOf = ({ stdout, stderr, step, notice }: Progress) => stdout ?? stderr ?? `» ${step ?? notice ?? ""}\n`;

function useLog(project: string, published: boolean) {
  const [text, setText] = useState("");
  const [isCutOff, setCutOff] = useState(false);
  useEffect(() => {
    const ending = new AbortController();
    const connect = async () => {
      // Each connection begins with the recent output again.
      let isFirst = true;
      const onEvent = (event: Progress) => {
        if (isFirst) setText("");
        isFirst = false;
        setCutOff(false);
        setText((before) => (before + textOf(event)).slice(-KEPT_CHARACTERS));
      };
      const params = { path: { project }, query: { follow: true } };
      const route = published ? "/projects/{project}/app/logs" : "/projects/{project}/logs";
      const log = api.GET(route, { params, signal: ending.signal, ...AS_EVENTS });
      await follow(log, onEvent).catch(() => setCutOff(true));
      if (!ending.signal.aborted) setTimeout(connect, RECONNECT_MS);
    };
    void connect();
    return () => ending.abort();
  }, [project, published]);
  return { text, isCutOff, clear: () => setText("") };
}

export function Logs({ project, published = false }: { project: string; published?: boolean }) {
  const [{ text, isCutOff, clear }, stickToEnd] = [useLog(project, published), useStickToEnd()];
  return (
    <>
      <div className={`${BAR} gap-2 pr-2 pl-4`}>
        <h2 className="flex-1 font-medium">{published ? "Published server" : "Dev server"}</h2>
        {isCutOff && <Badge tone="warn">Reconnecting…</Badge>}
        <IconButton label="Clear" icon={Eraser} onClick={clear} />
      </div>
      {text ? (
        <div ref={stickToEnd} role="log" className="flex-1 overflow-y-auto">
          <pre className="p-4 text-xs leading-5 whitespace-pre-wrap wrap-anywhere text-soft">
            {withoutEscapes(text)}
          </pre>
        </div>
      ) : (
        <Empty icon={SquareTerminal} title="No output yet">
          What the {published ? "published app" : "app's dev server"} prints appears here.
        </Empty>
      )}
    </>
  );
}
