// The projects that the user owns or is a member of, to choose from.
import { useQuery } from "@tanstack/react-query";
import { all, api } from "../api/client";

export const useOwnProjects = () =>
  useQuery({
    queryKey: ["projects"],
    queryFn: () => all((query) => api.GET("/projects", { params: { query } }), "projects"),
  });
