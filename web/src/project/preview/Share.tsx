// Links that let someone without an account see the preview for a while.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Link, Share2 } from "lucide-react";
import { useState } from "react";
import { all, answer, api, at } from "../../api/client";
import { refresh, SHOWN_IN_PLACE } from "../../api/queries";
import { isLocal } from "../../route";
import { CopyField, Time } from "../../ui/Bits";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { fieldsOf } from "../../ui/forms";
import { Row, Rows } from "../../ui/Section";
import { ErrorNotice, Notice } from "../../ui/States";
import { NewAddress } from "./NewAddress";
import { usePreviewStatus } from "./usePreview";

const SPANS = Object.entries({ "an hour": 3600, "a day": 86400, "a week": 7 * 86400 });

function ShareDialog({ project, onClose }: { project: string; onClose: () => void }) {
  const shares = useQuery({
    queryKey: ["project", project, "shares"],
    queryFn: () =>
      all((query) => api.GET("/projects/{project}/shares", { params: { path: { project }, query } }), "shares"),
  });
  const options = { meta: SHOWN_IN_PLACE, onSettled: () => refresh("project", project, "shares") };
  const create = useMutation({
    mutationFn: (valid_seconds: number) =>
      answer(api.POST("/projects/{project}/shares", { ...at({ project }), body: { valid_seconds } })),
    ...options,
  });
  const revoke = useMutation({
    mutationFn: (share: string) => api.DELETE("/projects/{project}/shares/{share}", at({ project, share })),
    ...options,
  });
  const preview = usePreviewStatus(project).data;
  const made = shares.data?.some(({ id }) => id === create.data?.id) && create.data;
  return (
    <Dialog
      title="Share the preview"
      description="Anyone who has the link can use the running app. They cannot edit it or prompt."
      onClose={onClose}
    >
      <form
        className="flex items-center gap-2"
        onSubmit={(event) => create.mutate(Number(fieldsOf(event).text("seconds")))}
      >
        <select name="seconds" aria-label="How long the link works" defaultValue={86400} className="field h-8">
          {SPANS.map(([span, seconds]) => (
            <option key={span} value={seconds}>
              Works for {span}
            </option>
          ))}
        </select>
        <Button type="submit" look="strong" isBusy={create.isPending}>
          Create a link
        </Button>
      </form>
      {made && <CopyField label="Share link" value={made.url} />}
      {made && isLocal(made.url) && (
        <Notice tone="info">Redstone listens on this computer only, so the link works nowhere else.</Notice>
      )}
      <ErrorNotice error={create.error ?? revoke.error ?? shares.error} />
      <Rows>
        {(shares.data ?? []).map(({ id, expires_at }) => (
          <Row
            key={id}
            lead={<Link className="text-faint" />}
            title={
              <>
                Expires <Time at={expires_at} />
              </>
            }
          >
            <Button isSmall disabled={revoke.isPending} onClick={() => revoke.mutate(id)}>
              Revoke
            </Button>
          </Row>
        ))}
      </Rows>
      {preview?.public && <NewAddress project={project} hasAddress={preview.state !== "stopped"} />}
      {preview?.public === false && revoke.isSuccess && (
        <Notice tone="good">The link is revoked. Whoever came in with it is shut out within 5 seconds.</Notice>
      )}
    </Dialog>
  );
}

export function ShareButton({ project }: { project: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button icon={Share2} aria-label="Share" className="max-sm:px-2" onClick={() => setOpen(true)}>
        <span className="max-sm:hidden">Share</span>
      </Button>
      {isOpen && <ShareDialog project={project} onClose={() => setOpen(false)} />}
    </>
  );
}
