// Lets a screen follow the files, whoever changes them, without polling for itself.
import { useEffect, useEffectEvent, useRef } from "react";
import { useFiles } from "../../api/queries";

export function useWhenFilesChange(project: string, action: () => unknown): void {
  const files = useFiles(project).data;
  const seen = useRef(files);
  const act = useEffectEvent(action);
  useEffect(() => {
    if (seen.current && seen.current !== files) act();
    seen.current = files;
  }, [files]);
}
