// Where the user was in a screen that they have left, such as its open folders. It does not outlive a reload.
import { useSyncExternalStore } from "react";
import { createStore } from "./store";

const values = createStore(new Map<string, unknown>());

export const recall = <T>(key: string) => values.get().get(key) as T | undefined;
export const remember = (key: string, value: unknown): void => values.set(values.get().set(key, value));
export const forgetRemembered = (): void => values.set(new Map());

export function useRemembered<T>(key: string, fallback: T): [T, (value: T) => void] {
  const value = useSyncExternalStore(values.subscribe, () => recall<T>(key));
  return [value ?? fallback, (next) => remember(key, next)];
}
