// A project's members, as the server lists them.
import { useQuery } from "@tanstack/react-query";
import { answer, api, at } from "../../api/client";

/** The owner comes first. `useTogether` keeps it fresh. */
export const useMembers = (project: string) =>
  useQuery({
    queryKey: ["project", project, "members"],
    queryFn: async () => (await answer(api.GET("/projects/{project}/members", at({ project })))).members,
  });

export const useIsShared = (project: string): boolean => (useMembers(project).data?.length ?? 0) > 1;
