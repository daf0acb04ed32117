// Offers to bind each well-known key that the app's code can read.
import { useMutation, useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { refreshFiles } from "../api/queries";
import type { KnownKey } from "../api/types";
import { Button } from "../ui/Button";
import { Notice } from "../ui/States";
import { refreshAccess } from "./connections/queries";
import { about, sending, type Whose } from "./data/queries";
import { useRights } from "./role";

export const useSecrets = (whose: Whose) =>
  useQuery({
    enabled: useRights(whose.project).isOwner,
    queryKey: ["project", whose.project, "secrets", whose.published],
    queryFn: () => answer(api.GET("/projects/{project}/secrets", about(whose))),
  });

function Offer({ whose, known: { name, file, kind, hosts } }: { whose: Whose; known: KnownKey }) {
  const bind = useMutation({
    mutationFn: async () => {
      await api.POST("/projects/{project}/secret-bindings", sending(whose, { name, hosts }));
      await Promise.all([refreshAccess(whose.project), refreshFiles(whose.project)]);
    },
  });
  const action = (
    <Button isSmall isBusy={bind.isPending} onClick={() => bind.mutate()}>
      Protect it
    </Button>
  );
  return (
    <Notice tone="warn" action={action}>
      <code>{name}</code>
      {file && ` in ${file}`} looks like {kind}, and the app's code can read it. Redstone can hold it instead, and send it
      only to {hosts.join(" and ")}.
    </Notice>
  );
}

export function KeyOffers(whose: Whose) {
  const offered = useSecrets(whose).data?.known_keys.filter(({ hosts }) => hosts.length > 0);
  if (!useRights(whose.project).isOwner) return null;
  return offered?.map((known) => <Offer key={known.name} whose={whose} known={known} />);
}
