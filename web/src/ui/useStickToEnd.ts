// Keeps a growing list scrolled to its end, unless the reader has scrolled away from it.
import { useCallback, type RefCallback } from "react";

/** A ref for a scrolling element with one child. */
export function useStickToEnd(): RefCallback<HTMLElement> {
  return useCallback((box) => {
    if (!box) return undefined;
    let [isAtEnd, top] = [true, 0];
    const onScroll = () => {
      if (box.scrollHeight - box.scrollTop - box.clientHeight < 40) isAtEnd = true;
      else if (box.scrollTop < top) isAtEnd = false;
      top = box.scrollTop;
    };
    const sizes = new ResizeObserver(() => isAtEnd && box.scrollTo(0, box.scrollHeight));
    for (const element of [box, ...box.children]) sizes.observe(element);
    box.addEventListener("scroll", onScroll);
    return () => {
      sizes.disconnect();
      box.removeEventListener("scroll", onScroll);
    };
  }, []);
}
