// What the owner must know of an app's data wherever they look at the app: that it is being lost, full or missing.
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, at } from "../../api/client";
import { refresh } from "../../api/queries";
import { size } from "../../format";
import { Button, buttonClass } from "../../ui/Button";
import { Notice } from "../../ui/States";
import { toast } from "../../ui/Toasts";
import { useRights } from "../role";
import { AddPostgresDialog } from "./AddPostgres";
import { dataLink, useDataStatus, type Whose } from "./queries";

function Unkept({ project, published, path }: Whose & { path: string }) {
  const { isOwner } = useRights(project);
  const keep = useMutation({
    mutationFn: async () => {
      await api.POST("/projects/{project}/data/kept", { ...at({ project }), body: { path } });
      toast(`${path} is now kept.${published ? " Publish again for the published app to keep it." : ""}`);
      await refresh("project", project);
    },
  });
  const button = isOwner && (
    <Button isSmall look="strong" aria-label={`Keep ${path}`} isBusy={keep.isPending} onClick={() => keep.mutate()}>
      Keep
    </Button>
  );
  return (
    <Notice tone="warn" action={button}>
      The app saves data in <code className="text-xs font-medium">{path}</code>, which is lost when the app sleeps.{" "}
      {isOwner ? "Keep it to make it last." : "Ask the project's owner to keep it."}
    </Notice>
  );
}

export function DataNotices(whose: Whose) {
  const [status, { canEdit }] = [useDataStatus(whose).data, useRights(whose.project)];
  const [isAdding, setAdding] = useState(false);
  if (!canEdit) return null;
  const files = (
    <a href={dataLink(whose, "files")} className={buttonClass("plain", "h-7 px-2.5 text-xs")}>
      Show its files
    </a>
  );
  const add = (
    <Button isSmall look="strong" onClick={() => setAdding(true)}>
      Add PostgreSQL
    </Button>
  );
  return (
    <>
      <div className="-my-px flex max-h-[40%] shrink-0 flex-col gap-1.5 overflow-y-auto border-y p-1.5 empty:hidden">
        {status?.full && (
          <Notice tone="bad" action={files}>
            The app has used up its {size(status.cap_bytes)} of space, and can save nothing more. What it has is safe.
            Delete files or rows that you do not need, or ask an admin for more space.
          </Notice>
        )}
        {status?.postgres_wanted && (
          <Notice tone="info" action={add}>
            This app seems to need a PostgreSQL database, and has none: {status.postgres_wanted}.
          </Notice>
        )}
        {status?.unkept_paths.map((path) => (
          <Unkept key={path} {...whose} path={path} />
        ))}
      </div>
      {isAdding && <AddPostgresDialog project={whose.project} onClose={() => setAdding(false)} />}
    </>
  );
}
