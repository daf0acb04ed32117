// Where previews are public, the one way to shut visitors out: a new address.
import { useMutation } from "@tanstack/react-query";
import { api, at } from "../../api/client";
import { refresh, SHOWN_IN_PLACE } from "../../api/queries";
import { Button } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { ErrorNotice, Notice } from "../../ui/States";
import { LOST_WITH_THE_ADDRESS } from "./RunMenu";

const QUESTION = {
  title: "Give the preview a new address?",
  description: LOST_WITH_THE_ADDRESS,
  verb: "Change the address",
};

export function NewAddress({ project, hasAddress }: { project: string; hasAddress: boolean }) {
  const renew = useMutation({
    mutationFn: async () => {
      await api.DELETE("/projects/{project}/preview", at({ project }));
      await api.POST("/projects/{project}/preview", at({ project }));
    },
    onSettled: () => refresh("project", project, "preview"),
    meta: SHOWN_IN_PLACE,
  });
  return (
    <>
      <Notice tone="warn">
        <p>
          Previews on this server are public: whoever has opened this one can come back to its address, even after their
          link is revoked or has expired. Only a new address shuts them out.
        </p>
        <p className="mt-2">Revoke their link first, since the links that remain lead to the new address.</p>
        <Button
          isSmall
          className="mt-2.5 mb-1"
          disabled={!hasAddress}
          isBusy={renew.isPending}
          onClick={async () => (await confirm(QUESTION)) && renew.mutate()}
        >
          Restart at a new address…
        </Button>
      </Notice>
      <ErrorNotice error={renew.error} />
      {renew.isSuccess && <Notice tone="good">The preview has a new address, and the old one leads nowhere.</Notice>}
    </>
  );
}
