// Downloads a project's source, its build, or all that is needed to run it elsewhere.
import { useMutation } from "@tanstack/react-query";
import { Container, Download, FileArchive, Package } from "lucide-react";
import { answer, api } from "../api/client";
import type { Project } from "../api/types";
import { download } from "../download";
import { buttonClass, Spinner } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";

export function ExportMenu({ project }: { project: Project }) {
  const { mutate, isPending, variables } = useMutation({
    mutationFn: async (kind: "source" | "build" | "standalone") => {
      const params = {
        path: { project: project.id },
        query: { build: kind === "build", standalone: kind === "standalone" || undefined },
      };
      const zip = await answer(api.GET("/projects/{project}/export", { params, parseAs: "blob" }));
      download(`${project.name.replaceAll("/", "-")}${kind === "source" ? "" : `-${kind}`}.zip`, zip);
    },
  });
  const face = (
    <>
      {isPending ? <Spinner /> : <Download />}
      <span className="max-sm:hidden">{isPending && variables === "build" ? "Building…" : "Export"}</span>
    </>
  );
  return (
    <Menu label="Export" face={face} className={buttonClass("plain", "h-8 px-2 sm:px-3")}>
      <MenuItem icon={FileArchive} disabled={isPending} onClick={() => mutate("source")}>
        Source code (.zip)
      </MenuItem>
      <MenuItem icon={Package} disabled={isPending} onClick={() => mutate("build")}>
        Production build (.zip)
      </MenuItem>
      <MenuItem icon={Container} disabled={isPending} onClick={() => mutate("standalone")}>
        To run elsewhere (.zip)
      </MenuItem>
    </Menu>
  );
}
