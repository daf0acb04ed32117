// Reads a submitted form, in place of the browser sending it.
import type { SyntheticEvent } from "react";

export interface Fields {
  text: (name: string) => string;
  isChecked: (name: string) => boolean;
  file: (name: string) => File | undefined;
}

export function fieldsOf(event: SyntheticEvent<HTMLFormElement>): Fields {
  event.preventDefault();
  const data = new FormData(event.currentTarget);
  return {
    text: (name) => String(data.get(name) ?? ""),
    isChecked: (name) => data.has(name),
    file: (name) => data.getAll(name).find((value): value is File => value instanceof File && value.name !== ""),
  };
}
