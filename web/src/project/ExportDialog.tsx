// Downloads a project's source, its build, or all that is needed to run it elsewhere.
import { Container, FileArchive, Package } from "lucide-react";
import { answer, api } from "../api/client";
import type { Project } from "../api/types";
import { download } from "../download";
import { Radios, type Option } from "../ui/Choices";
import { FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Steps } from "../ui/Progress";

const KINDS: Option[] = [
  { value: "source", label: "Source code", hint: "The project's files, to keep or to hand to a programmer.", Icon: FileArchive },
  { value: "build", label: "Production build", hint: "What the app's build makes, for a web host.", Icon: Package },
  { value: "standalone", label: "To run elsewhere", hint: "The code with a Dockerfile, for another server.", Icon: Container },
];

export function ExportDialog({ project, onClose }: { project: Pick<Project, "id" | "name">; onClose: () => void }) {
  const save = async ({ text }: Fields) => {
    const kind = text("kind");
    const params = {
      path: { project: project.id },
      query: { build: kind === "build", standalone: kind === "standalone" || undefined },
    };
    const zip = await answer(api.GET("/projects/{project}/export", { params, parseAs: "blob" }));
    download(`${project.name.replaceAll("/", "-")}${kind === "source" ? "" : `-${kind}`}.zip`, zip);
  };
  return (
    <FormDialog
      title={`Export ${project.name}`}
      description="You get a zip file. The app's data is exported by itself, under Data."
      verb="Download"
      whileBusy={<Steps steps={["Making the zip file"]} />}
      onSubmit={save}
      onClose={onClose}
    >
      <Radios name="kind" legend="What to export" options={KINDS} chosen="source" />
    </FormDialog>
  );
}
