// The user's API tokens.
import { useQuery } from "@tanstack/react-query";
import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { all, answer, api, at } from "../api/client";
import { refresh } from "../api/queries";
import type { Token } from "../api/types";
import { relative } from "../format";
import { CopyField, Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";

const usage = ({ created_at, last_used_at }: Token) =>
  `Created ${relative(created_at)} · ${last_used_at ? `last used ${relative(last_used_at)}` : "never used"}`;

export function Tokens() {
  const tokens = useQuery({
    queryKey: ["tokens"],
    queryFn: () => all((query) => api.GET("/tokens", { params: { query } }), "tokens"),
  });
  const [isAdding, setAdding] = useState(false);
  const [secret, setSecret] = useState("");
  const [doomed, setDoomed] = useState<Token>();
  const create = async ({ text }: Fields) => {
    const { token } = await answer(api.POST("/tokens", { body: { name: text("name") } }));
    await refresh("tokens");
    setSecret(token);
  };
  const add = (
    <Button look="strong" icon={Plus} onClick={() => setAdding(true)}>
      New token
    </Button>
  );
  return (
    <Section title="API tokens" description="A token lets a script or another tool act as you." action={add}>
      <Loaded query={tokens}>
        {(listed) => (
          <Rows
            empty={
              <Empty icon={KeyRound} title="No tokens">
                Make one to call the HTTP API from a script.
              </Empty>
            }
          >
            {listed.map((token) => (
              <Row
                key={token.id}
                lead={<KeyRound className="text-faint" />}
                title={token.name || token.id}
                detail={usage(token)}
              >
                <Button isSmall onClick={() => setDoomed(token)}>
                  Revoke
                </Button>
              </Row>
            ))}
          </Rows>
        )}
      </Loaded>
      {isAdding && (
        <FormDialog title="New token" verb="Create" onSubmit={create} onClose={() => setAdding(false)}>
          <Field label="Name" hint="What it is for, so that you know which one to revoke.">
            <input name="name" required autoComplete="off" className="field" />
          </Field>
        </FormDialog>
      )}
      {secret && (
        <Dialog
          title="Copy your token"
          description="It will not be shown again. Send it in the header Authorization: Bearer."
          onClose={() => setSecret("")}
        >
          <CopyField label="Token" value={secret} />
        </Dialog>
      )}
      {doomed && (
        <FormDialog
          title={`Revoke ${doomed.name}?`}
          description="Whatever uses it stops working at once."
          verb="Revoke"
          isDestructive
          onSubmit={() => api.DELETE("/tokens/{id}", at({ id: doomed.id })).then(() => refresh("tokens"))}
          onClose={() => setDoomed(undefined)}
        />
      )}
    </Section>
  );
}
