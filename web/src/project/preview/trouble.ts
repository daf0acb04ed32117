// What is wrong in a project's preview, for the parts of the screen that are shown without it.
import { useEffect } from "react";
import { createStore, useStore } from "../../store";

/** The page threw `errors`, the app does not run, or an `obstacle` that is not its fault keeps it from running. */
export type Trouble = "errors" | "crash" | "obstacle";

const shown = createStore<{ project: string; trouble: Trouble } | undefined>(undefined);

export function useShowTrouble(project: string, trouble: Trouble | undefined): void {
  useEffect(() => {
    shown.set(trouble && { project, trouble });
    return () => shown.set(undefined);
  }, [project, trouble]);
}

export function useTrouble(project: string): Trouble | undefined {
  const now = useStore(shown);
  return now?.project === project ? now.trouble : undefined;
}

export const usePreviewTrouble = (project: string): boolean => useTrouble(project) !== undefined;
