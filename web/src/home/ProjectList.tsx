// The user's projects, newest first.
import { useQuery } from "@tanstack/react-query";
import { Ellipsis, FolderOpen, Plus, Search, Upload } from "lucide-react";
import { useState } from "react";
import { all, api } from "../api/client";
import type { Project } from "../api/types";
import { ProjectMenu } from "../project/ProjectMenu";
import { links } from "../route";
import { Time } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/States";
import { BlankDialog, ImportDialog } from "./NewProject";

/** A colour of its own makes a project easy to find again. */
function tint(id: string) {
  const hue = Array.from(id).reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  return { background: `linear-gradient(135deg, oklch(0.7 0.14 ${hue}), oklch(0.55 0.16 ${hue + 40}))` };
}

function Card({ project }: { project: Project }) {
  return (
    <li className="card relative flex min-w-0 items-center gap-3 p-3.5 transition hover:border-edge">
      <span
        aria-hidden
        style={tint(project.id)}
        className="grid size-10 shrink-0 place-items-center rounded-[10px] text-base font-semibold text-white uppercase"
      >
        {Array.from(project.name)[0]}
      </span>
      <div className="min-w-0 flex-1">
        <a href={links.project(project.id)} className="block truncate font-medium after:absolute after:inset-0">
          {project.name}
        </a>
        <p className="text-xs text-faint">
          Created <Time at={project.created_at} />
        </p>
      </div>
      <div className="relative">
        <ProjectMenu project={project} face={<Ellipsis />} />
      </div>
    </li>
  );
}

export function ProjectList() {
  const projects = useQuery({
    queryKey: ["projects"],
    queryFn: () => all((query) => api.GET("/projects", { params: { query } }), "projects"),
  });
  const [filter, setFilter] = useState("");
  const [dialog, setDialog] = useState<"import" | "blank">();
  const matches = (project: Project) => project.name.toLowerCase().includes(filter.toLowerCase());
  return (
    <section aria-label="Projects">
      <div className="mb-4 flex flex-wrap items-center gap-2">
        <h2 className="flex-1 text-base font-semibold">Projects</h2>
        {(filter || (projects.data?.length ?? 0) > 6) && (
          <input
            type="search"
            aria-label="Find a project"
            placeholder="Find a project"
            value={filter}
            onChange={(event) => setFilter(event.target.value)}
            className="field h-8 max-sm:order-last sm:w-52"
          />
        )}
        <Button icon={Upload} onClick={() => setDialog("import")}>
          Import
        </Button>
        <Button icon={Plus} onClick={() => setDialog("blank")}>
          New
        </Button>
      </div>
      <Loaded query={projects}>
        {(listed) =>
          listed.some(matches) ? (
            <ul className="grid gap-3 sm:grid-cols-2 lg:grid-cols-3">
              {listed.filter(matches).map((project) => (
                <Card key={project.id} project={project} />
              ))}
            </ul>
          ) : (
            <div className="rounded-2xl border border-dashed border-edge">
              {filter ? (
                <Empty icon={Search} title="No project has that name" />
              ) : (
                <Empty icon={FolderOpen} title="No projects yet">
                  Describe your first app above, or import one that you already have.
                </Empty>
              )}
            </div>
          )
        }
      </Loaded>
      {dialog === "import" && <ImportDialog onClose={() => setDialog(undefined)} />}
      {dialog === "blank" && <BlankDialog onClose={() => setDialog(undefined)} />}
    </section>
  );
}
