// What only an admin may ask. No answer stays in the cache after its screen, so none outlasts the right to see it.
import { useQuery } from "@tanstack/react-query";
import { all, answer, api } from "../api/client";
import { hasCode } from "../api/errors";
import { cache, POLL_MS, refresh } from "../api/queries";

export const FORGOTTEN = { gcTime: 0 };

// A refusal may mean that the user is no longer an admin, which the screen then need not wait to learn.
function followRefusal(error: unknown) {
  if (hasCode(error, "PERMISSION_DENIED")) void refresh("session");
}
cache.getQueryCache().subscribe((event) => {
  if (event.type === "updated" && event.action.type === "error" && event.query.queryKey[0] === "admin") {
    followRefusal(event.action.error);
  }
});
cache.getMutationCache().subscribe((event) => {
  if (event.type === "updated" && event.action.type === "error") followRefusal(event.action.error);
});

export const useUsers = () =>
  useQuery({
    queryKey: ["admin", "users"],
    queryFn: () => all((query) => api.GET("/users", { params: { query } }), "users"),
    refetchInterval: 3 * POLL_MS,
    ...FORGOTTEN,
  });

export const useUsage = () =>
  useQuery({
    queryKey: ["admin", "usage"],
    queryFn: async () => {
      const from = (page_token: string) =>
        answer(api.GET("/usage", { params: { query: { page_size: 1000, page_token } } }));
      let whole = await from("");
      while (whole.next_page_token) {
        const page = await from(whole.next_page_token);
        whole = { ...page, users: [...whole.users, ...page.users] };
      }
      return whole;
    },
    refetchInterval: 12 * POLL_MS,
    ...FORGOTTEN,
  });

export const useHostedApps = () =>
  useQuery({
    queryKey: ["admin", "apps"],
    queryFn: () => all((query) => api.GET("/hosted-apps", { params: { query } }), "apps"),
    refetchInterval: POLL_MS,
    ...FORGOTTEN,
  });

export const useBackups = (refetchInterval: number) =>
  useQuery({ queryKey: ["admin", "backups"], queryFn: () => answer(api.GET("/backups")), refetchInterval, ...FORGOTTEN });
