// Calls the server, with its routes' types: `await parseResponse(api.notes.$get())`.

import { hc } from "hono/client";
import type { api as routes } from "../server/api";

export const { api } = hc<typeof routes>("/");
