// Downloads a project's source, or its build.
import { useMutation } from "@tanstack/react-query";
import { Download, FileArchive, Package } from "lucide-react";
import { answer, api } from "../api/client";
import type { Project } from "../api/types";
import { download } from "../download";
import { buttonClass, Spinner } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";

export function ExportMenu({ project }: { project: Project }) {
  const { mutate, isPending, variables } = useMutation({
    mutationFn: async (build: boolean) => {
      const params = { path: { project: project.id }, query: { build } };
      const zip = await answer(api.GET("/projects/{project}/export", { params, parseAs: "blob" }));
      download(`${project.name.replaceAll("/", "-")}${build ? "-build" : ""}.zip`, zip);
    },
  });
  const face = (
    <>
      {isPending ? <Spinner /> : <Download />}
      <span className="max-sm:hidden">{isPending && variables ? "Building…" : "Export"}</span>
    </>
  );
  return (
    <Menu label="Export" face={face} className={buttonClass("plain", "h-8 px-2 sm:px-3")}>
      <MenuItem icon={FileArchive} disabled={isPending} onClick={() => mutate(false)}>
        Source code (.zip)
      </MenuItem>
      <MenuItem icon={Package} disabled={isPending} onClick={() => mutate(true)}>
        Production build (.zip)
      </MenuItem>
    </Menu>
  );
}
