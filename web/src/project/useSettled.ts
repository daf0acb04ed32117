// What was typed, once the typing pauses, so that a search is not made for each letter.
import { useEffect, useState } from "react";

const TYPING_MS = 300;

export function useSettled(typed: string, first = typed): string {
  const [settled, setSettled] = useState(first);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return settled;
}
