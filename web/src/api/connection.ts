// Whether the server answered the last call.
import { createStore, useStore } from "../store";

export const isReachable = createStore(true);

export function noteAnswer(hasAnswered: boolean): void {
  if (isReachable.get() !== hasAnswered) isReachable.set(hasAnswered);
}

export const useIsReachable = (): boolean => useStore(isReachable);
