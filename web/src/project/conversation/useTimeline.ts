// Follows a task's events. The server keeps them all, so a reload or a dropped connection loses none.
import { useEffect, useState } from "react";
import { api } from "../../api/client";
import { hasCode } from "../../api/http";
import { refresh } from "../../api/queries";
import type { TaskEvent } from "../../api/types";
import { advance, type Line } from "./timeline";

const RECONNECT_MS = 1500;

export function useTimeline(project: string, task: string): Line[] {
  const [lines, setLines] = useState<Line[]>([]);
  useEffect(() => {
    const ending = new AbortController();
    let [after, isOver] = [0, false];
    const onEvent = (event: TaskEvent) => {
      if (event.sequence <= after) return;
      after = event.sequence;
      isOver = event.finished !== undefined;
      setLines((before) => advance(before, event));
    };
    const follow = async () => {
      const error = await api.watchTask(task, after, ending.signal, onEvent).catch((cause: unknown) => cause);
      if (ending.signal.aborted) return;
      void refresh("project", project, "tasks");
      if (!isOver && !hasCode(error, "NOT_FOUND")) setTimeout(follow, RECONNECT_MS);
    };
    void follow();
    return () => ending.abort();
  }, [project, task]);
  return lines;
}
