// Each file that a pull could not merge, with both versions and the choice between them.
import { useMutation } from "@tanstack/react-query";
import { api, at } from "../../api/client";
import { refreshFiles } from "../../api/queries";
import type { GitConflict, GitVersion } from "../../api/types";
import { size } from "../../format";
import { links } from "../../route";
import { Button, buttonClass } from "../../ui/Button";
import { Section } from "../../ui/Section";
import { toast } from "../../ui/Toasts";
import { Comparison } from "../files/Comparison";
import { useFirst } from "../history/useFirst";
import { useRights } from "../role";

function labelOf(whose: string, version: GitVersion | null): string {
  if (!version?.exists) return `${whose}: deleted`;
  return typeof version.text === "string" ? whose : `${whose}: ${size(version.size)}, which cannot be shown`;
}

function Conflict({ project, conflict: { path, mine, theirs } }: { project: string; conflict: GitConflict }) {
  const { canEdit } = useRights(project);
  const resolve = useMutation({
    mutationFn: async (keep: "mine" | "theirs") => {
      await api.POST("/projects/{project}/git/resolve", { ...at({ project }), body: { path, keep } });
      await refreshFiles(project);
      if (keep === "mine") toast(`Kept your ${path}. Theirs stays in the repository's history.`);
      else toast(`Took their ${path}.${mine?.exists ? " Yours stays under Earlier versions, in Code." : ""}`);
    },
  });
  return (
    <article aria-label={path} className="card overflow-hidden">
      <div className="flex flex-wrap items-center gap-1.5 border-b px-3 py-2">
        <h3 className="min-w-40 flex-1 max-sm:basis-full font-mono font-medium wrap-anywhere">{path}</h3>
        {canEdit && mine?.exists && (
          <a href={links.project(project, "code", path)} className={buttonClass("quiet", "h-7 px-2.5 text-xs")}>
            Edit mine
          </a>
        )}
        {canEdit && (
          <>
            <Button isSmall isBusy={resolve.isPending} onClick={() => resolve.mutate("mine")}>
              Keep mine
            </Button>
            <Button isSmall isBusy={resolve.isPending} onClick={() => resolve.mutate("theirs")}>
              Take theirs
            </Button>
          </>
        )}
      </div>
      <div tabIndex={0} className="max-h-96 overflow-y-auto -outline-offset-2">
        <Comparison
          labels={[labelOf("Mine, in this project", mine), labelOf("Theirs, in the repository", theirs)]}
          left={mine?.text ?? ""}
          right={theirs?.text ?? ""}
        />
      </div>
    </article>
  );
}

export function Conflicts({ project, conflicts }: { project: string; conflicts: GitConflict[] }) {
  const { shown, more } = useFirst(conflicts, 10, "conflicts");
  return (
    <Section
      title="Conflicts"
      description="Both sides changed these files. Your app runs on your version until you choose. To combine the two, edit yours and then keep it."
    >
      {shown.map((conflict) => (
        <Conflict key={conflict.path} project={project} conflict={conflict} />
      ))}
      {more}
    </Section>
  );
}
