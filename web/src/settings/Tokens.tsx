// API tokens: the user's own, and a member's as an admin sees them.
import { useMutation, useQuery } from "@tanstack/react-query";
import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { all, answer, api, at } from "../api/client";
import { refresh, SHOWN_IN_PLACE } from "../api/queries";
import type { Token } from "../api/types";
import { relative } from "../format";
import { Badge, CopyField, Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Check } from "../ui/Choices";
import { confirm } from "../ui/Confirm";
import { Dialog, FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, ErrorNotice, Loaded } from "../ui/States";
import { FORGOTTEN } from "./adminQueries";
import { useOwnProjects } from "./ownProjects";

const DAY_S = 86400;
const SPANS = [
  ["In a day", DAY_S],
  ["In 7 days", 7 * DAY_S],
  ["In 30 days", 30 * DAY_S],
  ["In 90 days", 90 * DAY_S],
  ["In a year", 365 * DAY_S],
  ["Never", 0],
] as const;

const detailOf = ({ project, project_name, created_at, last_used_at, expires_at }: Token) =>
  [
    project ? `Only ${project_name || "one project"}` : "All projects",
    `Created ${relative(created_at)}`,
    last_used_at ? `Last used ${relative(last_used_at)}` : "Never used",
    expires_at ? `Expires ${relative(expires_at)}` : "Never expires",
  ].join(" · ");

/** The signed-in user's own, without a `user`. */
export function TokenList({ user = "", whenEmpty }: { user?: string; whenEmpty: string }) {
  const tokens = useQuery({
    queryKey: ["tokens", user],
    queryFn: () => all((query) => api.GET("/tokens", { params: { query: { ...query, user } } }), "tokens"),
    ...FORGOTTEN,
  });
  const revoke = useMutation({
    mutationFn: (id: string) => api.DELETE("/tokens/{id}", at({ id })),
    onSettled: () => refresh("tokens"),
    meta: SHOWN_IN_PLACE,
  });
  const ask = async ({ id, name }: Token) => {
    const description = "Whatever uses it stops working at once. It cannot be brought back.";
    if (await confirm({ title: `Revoke ${name}?`, description, verb: "Revoke the token" })) revoke.mutate(id);
  };
  const none = (
    <Empty icon={KeyRound} title="No tokens">
      {whenEmpty}
    </Empty>
  );
  return (
    <>
      <Loaded query={tokens}>
        {(listed) => (
          <Rows empty={none}>
            {listed.map((token) => (
              <Row key={token.id} lead={<KeyRound className="text-faint" />} title={token.name} detail={detailOf(token)}>
                {token.read_only && <Badge>Read-only</Badge>}
                <Button isSmall isBusy={revoke.isPending && revoke.variables === token.id} onClick={() => ask(token)}>
                  Revoke
                </Button>
              </Row>
            ))}
          </Rows>
        )}
      </Loaded>
      <ErrorNotice error={revoke.error} />
    </>
  );
}

function NewToken({ onMade, onClose }: { onMade: (token: string) => void; onClose: () => void }) {
  const projects = useOwnProjects().data ?? [];
  const create = async ({ text, isChecked }: Fields) => {
    const body = {
      name: text("name"),
      valid_seconds: Number(text("seconds")),
      project: text("project"),
      read_only: isChecked("read_only"),
    };
    const { token } = await answer(api.POST("/tokens", { body }));
    await refresh("tokens");
    onMade(token);
  };
  return (
    <FormDialog title="New token" verb="Create" onSubmit={create} onClose={onClose}>
      <Field label="Name" hint="What it is for, so that you know which one to revoke. Admins can see it.">
        <input name="name" required maxLength={100} autoComplete="off" className="field" />
      </Field>
      <div className="grid gap-4 sm:grid-cols-2">
        <Field label="Works for">
          <select name="project" className="field truncate pr-7">
            <option value="">All my projects</option>
            {projects.map(({ id, name, role, owner }) => (
              <option key={id} value={id}>
                {role === "owner" ? name : `${name} (${owner})`}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Expires">
          <select name="seconds" defaultValue={90 * DAY_S} className="field">
            {SPANS.map(([span, seconds]) => (
              <option key={span} value={seconds}>
                {span}
              </option>
            ))}
          </select>
        </Field>
      </div>
      <Check name="read_only" label="Read-only" hint="It can look, but change nothing." />
    </FormDialog>
  );
}

export function Tokens() {
  const [isAdding, setAdding] = useState(false);
  const [secret, setSecret] = useState("");
  const add = (
    <Button look="strong" icon={Plus} onClick={() => setAdding(true)}>
      New token
    </Button>
  );
  return (
    <Section title="API tokens" description="A token lets a script or another tool act as you." action={add}>
      <TokenList whenEmpty="Make one to let a script or another tool use Redstone." />
      {isAdding && <NewToken onMade={setSecret} onClose={() => setAdding(false)} />}
      {secret && (
        <Dialog
          title="Copy your token"
          description="It is shown only this once. Keep it as you would a password."
          onClose={() => setSecret("")}
        >
          <CopyField label="Token" value={secret} />
        </Dialog>
      )}
    </Section>
  );
}
