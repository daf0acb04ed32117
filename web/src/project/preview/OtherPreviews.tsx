// The user's running previews, of which one must stop to make room for another.
import { useMutation, useQuery } from "@tanstack/react-query";
import { all, api, at } from "../../api/client";
import type { Project } from "../../api/types";
import { links } from "../../route";
import { Button } from "../../ui/Button";
import { mayStop } from "./RunMenu";

const isLive = ({ role, preview }: Project) => role === "owner" && ["starting", "running", "frozen"].includes(preview);

export function OtherPreviews({ project, onRoom }: { project: string; onRoom: () => void }) {
  const projects = useQuery({
    queryKey: ["project", project, "other previews"],
    queryFn: () => all((query) => api.GET("/projects", { params: { query } }), "projects"),
    gcTime: 0,
  });
  const stop = useMutation({
    mutationFn: async ({ id, name }: Project) => {
      if (!(await mayStop(`the preview of “${name}”`))) return;
      await api.DELETE("/projects/{project}/preview", at({ project: id }));
      onRoom();
    },
  });
  return (
    <ul aria-label="Running previews" className="card w-full max-w-sm shrink-0 divide-y empty:hidden">
      {projects.data?.filter(isLive).map((other) => (
        <li key={other.id} className="flex items-center gap-2.5 py-2 pr-2 pl-3.5 text-left">
          <span className="size-1.5 shrink-0 rounded-full bg-good" />
          <a href={links.project(other.id)} className="flex-1 truncate font-medium hover:underline">
            {other.name}
          </a>
          <Button
            isSmall
            aria-label={`Stop the preview of ${other.name}`}
            isBusy={stop.isPending && stop.variables.id === other.id}
            onClick={() => stop.mutate(other)}
          >
            Stop…
          </Button>
        </li>
      ))}
    </ul>
  );
}
