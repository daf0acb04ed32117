// The widths at which the layout needs more than a style to change.
import { useSyncExternalStore } from "react";

function follow(query: string): () => boolean {
  const media = matchMedia(query);
  const subscribe = (listener: () => void) => {
    media.addEventListener("change", listener);
    return () => media.removeEventListener("change", listener);
  };
  return function useMatch() {
    return useSyncExternalStore(subscribe, () => media.matches);
  };
}

/** Below Tailwind's `md`. */
export const useIsPhone = follow("(width < 48rem)");

/** Tailwind's `lg`. */
export const useIsWide = follow("(width >= 64rem)");
