// The secret variables of the preview or of the published app, which can be set and removed but never read back.
import { useMutation } from "@tanstack/react-query";
import { FileKey, KeyRound, Plus, ShieldCheck, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import type { KnownKey, Secret } from "../api/types";
import { Button, IconButton } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { refreshAccess } from "./connections/queries";
import { about, type Whose } from "./data/queries";
import { KeyOffers, useSecrets } from "./KeyOffers";
import { Sides } from "./Sides";
import { VariableDialog } from "./VariableDialog";

const REPLACING = "Its present value is lost for good.";

function whoGets({ name, file, hosts }: Secret, known: KnownKey[]): string {
  if (file) return "A secret file, copied from the preview";
  if (hosts.length > 0) return `Sent only to ${hosts.join(" and ")}. The app has a placeholder.`;
  const signing = known.find((key) => key.name === name && key.hosts.length === 0);
  return `The app's code and its packages can read it${signing ? `, as they must for ${signing.kind}` : ""}.`;
}

export function Variables(whose: Whose) {
  const { project, published } = whose;
  const list = useSecrets(whose);
  const [editing, setEditing] = useState<{ secret?: Secret }>();
  const mayAdd = async (name: string) =>
    !list.data?.secrets.some((secret) => secret.name === name) ||
    confirm({ title: `Replace ${name}?`, description: REPLACING, verb: "Replace it" });
  const remove = useMutation({
    mutationFn: async (name: string) => {
      const description = "The app restarts without it. This cannot be undone.";
      if (!(await confirm({ title: `Delete ${name}?`, description, verb: "Delete" }))) return;
      await api.DELETE("/projects/{project}/secrets", about(whose, { name }));
      await refreshAccess(project);
    },
  });
  const add = (
    <Button icon={Plus} onClick={() => setEditing({})}>
      Add a secret
    </Button>
  );
  const empty = (
    <Empty icon={KeyRound} title="No secrets">
      Add one, and tell the model only its name.
    </Empty>
  );
  const old = editing?.secret;
  return (
    <Section
      title="Secrets"
      description={`Keys and passwords that ${published ? "the published app" : "the preview"} reads. The model does not see them.`}
      action={add}
    >
      <Sides project={project} place="connections" published={published} />
      <KeyOffers {...whose} />
      <Loaded query={list}>
        {({ secrets, known_keys }) => (
          <Rows empty={empty}>
            {secrets
              // The preview's secret files have a section of their own.
              .filter(({ file }) => published || !file)
              .map((secret) => {
                const { name, file, hosts } = secret;
                const Icon = file ? FileKey : hosts.length > 0 ? ShieldCheck : KeyRound;
                return (
                  <Row
                    key={name}
                    lead={<Icon className={hosts.length > 0 ? "text-good" : "text-faint"} />}
                    title={<code>{name}</code>}
                    detail={whoGets(secret, known_keys)}
                  >
                    {!file && (
                      <Button isSmall onClick={() => setEditing({ secret })}>
                        Change
                      </Button>
                    )}
                    <IconButton
                      label={`Delete ${name}`}
                      icon={Trash2}
                      disabled={remove.isPending}
                      onClick={() => remove.mutate(name)}
                    />
                  </Row>
                );
              })}
          </Rows>
        )}
      </Loaded>
      {editing && (
        <VariableDialog
          whose={whose}
          title={old ? `Change ${old.name}` : `Add a secret to the ${published ? "published app" : "preview"}`}
          warning={old && REPLACING}
          secret={old}
          isBound={!!old?.hosts.length}
          maySave={old ? undefined : mayAdd}
          onClose={() => setEditing(undefined)}
        />
      )}
    </Section>
  );
}
