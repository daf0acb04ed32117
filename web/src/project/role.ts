// What the user may do in a project. The server decides; this only hides what it would refuse.
import { useQuery } from "@tanstack/react-query";
import { answer, api, at } from "../api/client";

export const useProject = (project: string) =>
  useQuery({
    queryKey: ["project", project, "files", "details"],
    queryFn: () => answer(api.GET("/projects/{project}", at({ project }))),
    // Many controls ask, and the screen keeps it fresh.
    refetchOnMount: false,
  });

export function useRights(project: string): { canEdit: boolean; isOwner: boolean } {
  const role = useProject(project).data?.role;
  return { canEdit: role === "owner" || role === "editor", isOwner: role === "owner" };
}
