// What can be done to a project as a whole.
import { CopyPlus, Download, ListChecks, Pencil, SlidersHorizontal, Trash2, Upload, type LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { answer, api, at } from "../api/client";
import { refresh } from "../api/queries";
import type { Project } from "../api/types";
import { forgetDiscarded } from "../discarded";
import { forgetUnsavedFiles } from "../drafts";
import { go, links } from "../route";
import { Field } from "../ui/Bits";
import { Check } from "../ui/Choices";
import { FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Menu, MenuItem, MenuRule } from "../ui/Menu";
import { ExportDialog } from "./ExportDialog";
import { UpdateDialog } from "./git/ImportDialogs";
import { ReportDialog } from "./Report";
import { RunSettingsDialog } from "./RunSettings";

type Action = "rename" | "fork" | "export" | "update" | "report" | "settings" | "delete";

interface Props {
  project: Pick<Project, "id" | "name" | "role">;
  face: ReactNode;
  className?: string;
}

export function ProjectMenu({ project, face, className }: Props) {
  const [dialog, setDialog] = useState<Action>();
  const isOwner = project.role === "owner";
  const item = (action: Action, icon: LucideIcon, label: string) => (
    <MenuItem icon={icon} isDestructive={action === "delete"} onClick={() => setDialog(action)}>
      {label}
    </MenuItem>
  );
  const close = () => setDialog(undefined);
  const here = at({ project: project.id });
  const fork = async ({ isChecked }: Fields) => {
    const copy = await answer(
      api.POST("/projects/{project}/fork", { ...here, body: { with_data: isChecked("data") } }),
    );
    go(links.project(copy.id));
  };
  const rename = async ({ text }: Fields) => {
    await api.PATCH("/projects/{project}", { ...here, body: { name: text("name") } });
    await Promise.all([refresh("projects"), refresh("project", project.id)]);
  };
  const remove = async () => {
    await api.DELETE("/projects/{project}", here);
    forgetUnsavedFiles(project.id);
    forgetDiscarded((edit) => edit.project === project.id);
    go(links.home);
    await refresh("projects");
  };
  return (
    <>
      <Menu label={`Actions for ${project.name}`} face={face} className={className}>
        {isOwner && item("rename", Pencil, "Rename…")}
        {item("fork", CopyPlus, "Duplicate…")}
        {item("export", Download, "Export…")}
        {project.role !== "viewer" && (
          <>
            <MenuRule />
            {item("update", Upload, "Update from an archive…")}
            {item("report", ListChecks, "What it needs…")}
            {item("settings", SlidersHorizontal, "Run settings…")}
          </>
        )}
        {isOwner && <MenuRule />}
        {isOwner && item("delete", Trash2, "Delete…")}
      </Menu>
      {dialog === "rename" && (
        <FormDialog title="Rename the project" verb="Rename" onSubmit={rename} onClose={close}>
          <Field label="Name">
            <input
              name="name"
              required
              maxLength={100}
              defaultValue={project.name}
              autoComplete="off"
              className="field"
            />
          </Field>
        </FormDialog>
      )}
      {dialog === "fork" && (
        <FormDialog
          title={`Duplicate ${project.name}`}
          description={`The copy is yours, and is not published. It gets the same code${isOwner ? "" : ", but no data, secrets or hosts"}.`}
          verb="Duplicate"
          onSubmit={fork}
          onClose={close}
        >
          {isOwner && (
            <Check
              name="data"
              label="Copy the preview's data too"
              hint="Otherwise the copy starts with no data. The published app's data is never copied."
            />
          )}
        </FormDialog>
      )}
      {dialog === "export" && <ExportDialog project={project} onClose={close} />}
      {dialog === "update" && <UpdateDialog project={project.id} onClose={close} />}
      {dialog === "report" && <ReportDialog project={project.id} onClose={close} />}
      {dialog === "settings" && <RunSettingsDialog project={project.id} onClose={close} />}
      {dialog === "delete" && (
        <FormDialog
          title={`Delete ${project.name}?`}
          description="Its files, history, conversation and data are deleted for good, for its members too. If it is published, the app goes too, with all that people have entered in it."
          verb="Delete"
          isDestructive
          onSubmit={remove}
          onClose={close}
        />
      )}
    </>
  );
}
