// A project's warnings, as a screen lists them.
import { plain } from "../plain";

/** The need for PostgreSQL has a notice of its own, with a button. */
export const warningsToShow = (warnings: string[]): string[] => [
  ...new Set(warnings.filter((text) => !text.includes("redstone db add")).map(plain)),
];
