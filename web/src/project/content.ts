// The bytes of a project's files, and the conditions under which they are replaced.
import { answer, api, rawBody } from "../api/client";
import { hasCode } from "../api/errors";
import type { FileVersion } from "../api/types";
import { cleanPath } from "./files/paths";

const ROUTE = "/projects/{project}/files/{path}";

/** `version` is the id of an earlier one. */
export async function readFile(project: string, path: string, version?: FileVersion["id"]) {
  const { response } = await api.GET(ROUTE, {
    params: { path: { project, path: cleanPath(path) }, query: { version } },
    parseAs: "stream",
  });
  // A proxy that compresses the answer marks the tag as weak.
  const hash = (response.headers.get("etag") ?? "").replace(/^W\/|"/g, "");
  return { hash, bytes: await response.arrayBuffer() };
}

/** The server alone knows which paths are secret. It refuses to read those, whether they exist or not. */
export const isSecret = (project: string, path: string): Promise<boolean> =>
  readFile(project, path).then(
    () => false,
    (error) => hasCode(error, "SECRET_FILE") || (hasCode(error, "NOT_FOUND") ? false : Promise.reject(error)),
  );

export async function refuseSecret(project: string, path: string): Promise<void> {
  if (!(await isSecret(project, path))) return;
  throw new Error(`“${path}” is a secret file. The project's owner adds those under Connections.`);
}

/** The hash that a file must still have, "nothing" for a new file, or "anything". */
type Replaces = { hash: string } | "nothing" | "anything";

export async function writeFile(project: string, path: string, content: BodyInit, replaces: Replaces) {
  const header = {
    "If-Match": typeof replaces === "object" ? `"${replaces.hash}"` : undefined,
    "If-None-Match": replaces === "nothing" ? "*" : undefined,
  };
  return answer(api.PUT(ROUTE, { params: { path: { project, path: cleanPath(path) }, header }, ...rawBody(content) }));
}

/** Replaces a file that is there only if `mayReplace` says so. Resolves to whether it wrote. */
export async function addFile(project: string, path: string, content: BodyInit, mayReplace: () => Promise<boolean>) {
  try {
    await writeFile(project, path, content, "nothing");
  } catch (error) {
    if (!hasCode(error, "ALREADY_EXISTS")) throw error;
    if (!(await mayReplace())) return false;
    await writeFile(project, path, content, "anything");
  }
  return true;
}
