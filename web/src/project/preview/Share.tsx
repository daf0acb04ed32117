// Links that let someone without an account see the preview for a while.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Link } from "lucide-react";
import { all, answer, api, at } from "../../api/client";
import { refresh, SHOWN_IN_PLACE } from "../../api/queries";
import type { Share } from "../../api/types";
import { isLocal } from "../../route";
import { CopyField, Time } from "../../ui/Bits";
import { Button } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { fieldsOf, type Fields } from "../../ui/forms";
import { Row, Rows, Section } from "../../ui/Section";
import { ErrorNotice, Notice } from "../../ui/States";
import { NewAddress } from "./NewAddress";
import { usePreviewStatus } from "./usePreview";

const SPANS = Object.entries({ "an hour": 3600, "a day": 86400, "a week": 7 * 86400, "30 days": 30 * 86400 });

const mayRevoke = ({ name }: Share) =>
  confirm({
    title: name ? `Revoke the link for ${name}?` : "Revoke this link?",
    description: "It stops working for everyone who has it, and cannot be brought back.",
    verb: "Revoke the link",
  });

export function PreviewLinks({ project }: { project: string }) {
  const shares = useQuery({
    queryKey: ["project", project, "shares"],
    queryFn: () =>
      all((query) => api.GET("/projects/{project}/shares", { params: { path: { project }, query } }), "shares"),
  });
  const options = { meta: SHOWN_IN_PLACE, onSettled: () => refresh("project", project, "shares") };
  const create = useMutation({
    mutationFn: ({ text }: Fields) => {
      const body = { name: text("link_name"), valid_seconds: Number(text("seconds")) };
      return answer(api.POST("/projects/{project}/shares", { ...at({ project }), body }));
    },
    ...options,
  });
  const revoke = useMutation({
    mutationFn: (share: string) => api.DELETE("/projects/{project}/shares/{share}", at({ project, share })),
    ...options,
  });
  const preview = usePreviewStatus(project).data;
  const made = shares.data?.some(({ id }) => id === create.data?.id) && create.data;
  return (
    <Section
      title="Preview links"
      description="Anyone who has a link can use the preview, without an account. They cannot edit the project or read its chat."
    >
      <form
        className="flex flex-wrap items-center gap-2"
        onSubmit={(event) => {
          const form = event.currentTarget;
          create.mutate(fieldsOf(event), { onSuccess: () => form.reset() });
        }}
      >
        <input
          name="link_name"
          aria-label="Who the link is for"
          placeholder="Who is it for?"
          maxLength={100}
          autoComplete="off"
          className="field h-8 flex-1 max-sm:basis-full"
        />
        <select
          name="seconds"
          aria-label="How long the link works"
          defaultValue={86400}
          className="field h-8 w-36 max-sm:flex-1"
        >
          {SPANS.map(([span, seconds]) => (
            <option key={span} value={seconds}>
              For {span}
            </option>
          ))}
        </select>
        <Button type="submit" look="strong" isBusy={create.isPending}>
          Create a link
        </Button>
      </form>
      {made && (
        <div className="flex flex-col gap-1.5">
          <CopyField label="Share link" value={made.url} />
          <p className="text-xs font-medium text-warn">Copy it now. It is shown only this once.</p>
        </div>
      )}
      {made && isLocal(made.url) && (
        <Notice tone="info">Redstone listens on this computer only, so the link works nowhere else.</Notice>
      )}
      {preview?.state === "stopped" && (
        <Notice tone="warn">The preview is stopped, so its links show nothing until you start it again.</Notice>
      )}
      <ErrorNotice error={create.error ?? revoke.error ?? shares.error} />
      <Rows>
        {(shares.data ?? []).map((share) => (
          <Row
            key={share.id}
            lead={<Link className="text-faint" />}
            title={share.name || "Unnamed link"}
            detail={
              <>
                Made <Time at={share.created_at} /> · Expires <Time at={share.expires_at} />
              </>
            }
          >
            <Button
              isSmall
              isBusy={revoke.isPending && revoke.variables === share.id}
              onClick={async () => (await mayRevoke(share)) && revoke.mutate(share.id)}
            >
              Revoke
            </Button>
          </Row>
        ))}
      </Rows>
      {preview?.public && <NewAddress project={project} hasAddress={preview.state !== "stopped"} />}
      {preview?.public === false && revoke.isSuccess && (
        <Notice tone="good">The link is revoked. Whoever came in with it is shut out within 5 seconds.</Notice>
      )}
    </Section>
  );
}
