// Who is signed in. Redstone sets these headers for an app that is published as private or for the
// team, and removes any that a visitor sends. On another host, only a proxy of yours may set them.

import type { Context } from "hono";

export interface User {
  id: string;
  name: string;
}

export function user(c: Context): User {
  const id = c.req.header("Redstone-User-Id");
  const name = c.req.header("Redstone-User-Name");
  return id && name ? { id, name: decodeURIComponent(name) } : { id: "guest", name: "Guest" };
}
