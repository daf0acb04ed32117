// The secret variables of the preview or of the published app, which can be set and removed but never read back.
import { useMutation, useQuery } from "@tanstack/react-query";
import { FileKey, KeyRound, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { refresh } from "../api/queries";
import { Field } from "../ui/Bits";
import { Button, IconButton } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { about, sending, type Whose } from "./data/queries";

const ROUTE = "/projects/{project}/secrets";
const REPLACING = "Its present value is lost for good.";

export function Variables(whose: Whose) {
  const { project, published } = whose;
  const secrets = useQuery({
    queryKey: ["project", project, "secrets", published],
    // The preview's secret files have a section of their own.
    queryFn: async () => (await answer(api.GET(ROUTE, about(whose)))).secrets.filter(({ file }) => published || !file),
  });
  const [editing, setEditing] = useState<{ name?: string }>();
  const save = async ({ text }: Fields) => {
    const name = editing?.name ?? text("name").trim();
    const isTaken = !editing?.name && secrets.data?.some((secret) => secret.name === name);
    if (isTaken && !(await confirm({ title: `Replace ${name}?`, description: REPLACING, verb: "Replace it" })))
      return false;
    await api.POST(ROUTE, sending(whose, { name, value: text("value") }));
    return refresh("project", project, "secrets");
  };
  const remove = useMutation({
    mutationFn: async (name: string) => {
      const description = "The app restarts without it. This cannot be undone.";
      if (!(await confirm({ title: `Delete ${name}?`, description, verb: "Delete" }))) return;
      await api.DELETE(ROUTE, about(whose, { name }));
      await refresh("project", project, "secrets");
    },
  });
  const add = (
    <Button icon={Plus} onClick={() => setEditing({})}>
      Add a variable
    </Button>
  );
  return (
    <Section
      title="Secret variables"
      description={`Keys and passwords that ${published ? "the published app" : "the preview"} reads from its environment. The model does not see them.`}
      action={add}
    >
      <Loaded query={secrets}>
        {(listed) => (
          <Rows
            empty={
              <Empty icon={KeyRound} title="No secret variables">
                Add one, and tell the model only its name.
              </Empty>
            }
          >
            {listed.map(({ name, file }) => (
              <Row
                key={name}
                lead={file ? <FileKey className="text-faint" /> : <KeyRound className="text-faint" />}
                title={<code>{name}</code>}
                detail={file && "A secret file, copied from the preview"}
              >
                {!file && (
                  <Button isSmall onClick={() => setEditing({ name })}>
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
            ))}
          </Rows>
        )}
      </Loaded>
      {editing && (
        <FormDialog
          title={
            editing.name ? `Change ${editing.name}` : `Add a variable to the ${published ? "published app" : "preview"}`
          }
          description={`${editing.name ? REPLACING : "Once it is saved, it is not shown again."} If the app is running, it restarts.`}
          verb="Save"
          onSubmit={save}
          onClose={() => setEditing(undefined)}
        >
          {!editing.name && (
            <Field label="Name" hint="Letters, digits and underscores.">
              <input
                name="name"
                required
                placeholder="STRIPE_KEY"
                autoComplete="off"
                spellCheck={false}
                className="field font-mono"
              />
            </Field>
          )}
          <Field label="Value">
            <textarea
              name="value"
              required
              rows={3}
              spellCheck={false}
              autoComplete="off"
              className="field h-auto py-2 font-mono"
            />
          </Field>
        </FormDialog>
      )}
    </Section>
  );
}
