// The API's messages. `npm run generate` makes them from docs/openapi.json, before each type check.
import type { operations } from "../../generated/api";

export type * from "../../generated/api";
// `File` is also the browser's name for a file that the user chose.
export type { File as FileEntry } from "../../generated/api";

/** The JSON that an operation takes. */
export type BodyOf<Name extends keyof operations> =
  NonNullable<operations[Name]["requestBody"]> extends { content: { "application/json": infer Body } } ? Body : never;
