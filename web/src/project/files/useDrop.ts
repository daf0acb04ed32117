// Takes files that are dragged in from the desktop, and rows that are dragged to another folder.
import { useState, type DragEvent } from "react";
import { dropped, type Chosen } from "./chosenFiles";

const ROW = "application/x-redstone-path";

/** The row being dragged. The drag's own data could come from any page, so it is only a mark. */
let dragged: string | undefined;

/** The props of a row that can be dragged. */
export const dragging = (path: string) => ({
  draggable: true,
  onDragStart: ({ dataTransfer }: DragEvent) => {
    dragged = path;
    dataTransfer.clearData();
    dataTransfer.setData(ROW, "row");
    dataTransfer.effectAllowed = "move";
  },
  onDragEnd: () => (dragged = undefined),
});

interface Options {
  isAllowed: boolean;
  /** It receives the files that are dropped on nothing with a `data-folder`. */
  folder: string;
  onFiles: (folder: string, files: Promise<Chosen[]>) => void;
  onMove: (path: string, folder: string) => void;
}

/** `over` is the folder that a drop would now go into. */
export function useDrop({ isAllowed, folder, onFiles, onMove }: Options) {
  const [over, setOver] = useState<string>();
  const targetOf = (event: DragEvent): string | undefined => {
    const { types } = event.dataTransfer;
    if (!types.includes("Files") && !types.includes(ROW)) return undefined;
    // Or the editor would take in the file's text, or the browser would leave the console to show it.
    event.preventDefault();
    event.stopPropagation();
    const named = (event.target as Element).closest<HTMLElement>("[data-folder]")?.dataset.folder;
    const target = isAllowed ? (named ?? (dragged ? undefined : folder)) : undefined;
    if (target === undefined) event.dataTransfer.dropEffect = "none";
    return target;
  };
  const handlers = {
    onDragOverCapture: (event: DragEvent) => setOver(targetOf(event)),
    onDragLeave: ({ currentTarget, relatedTarget }: DragEvent) =>
      currentTarget.contains(relatedTarget as Node | null) || setOver(undefined),
    onDropCapture: (event: DragEvent) => {
      const [target, row] = [targetOf(event), dragged];
      dragged = undefined;
      setOver(undefined);
      if (target === undefined) return;
      if (event.dataTransfer.types.includes("Files")) onFiles(target, dropped(event.dataTransfer));
      else if (row) onMove(row, target);
    },
  };
  return { over, handlers };
}
