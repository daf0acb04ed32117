// The model's page: the server's, a key of the user's own, and what tasks have cost.
import { PlugZap } from "lucide-react";
import { useState } from "react";
import type { User } from "../api/types";
import { ownModel } from "../model";
import { useStore } from "../store";
import { Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { fieldsOf, type Fields } from "../ui/forms";
import { Section } from "../ui/Section";
import { Budgets } from "./Budgets";
import { Current, KeyInput, ProviderField, useTest, Verdict } from "./ModelParts";
import { ServersModel } from "./ServersModel";

function OwnModel() {
  const [own, test] = [useStore(ownModel), useTest()];
  const [provider, setProvider] = useState("anthropic");
  const connect = ({ text }: Fields) => {
    const choice = {
      provider,
      model: text("model").trim(),
      base_url: text("base_url").trim(),
      api_key: text("api_key").trim(),
    };
    test.mutate(choice, { onSuccess: () => ownModel.set(choice) });
  };
  const forget = () => {
    ownModel.set(undefined);
    test.reset();
  };
  return (
    <Section
      title="Your own key"
      description="It stays in this page's memory, and goes to the server with each task. Nothing stores it, so a reload forgets it."
    >
      {own ? (
        <Current provider={own.provider} model={own.model} isInUse>
          <Button isSmall onClick={forget}>
            Forget the key
          </Button>
        </Current>
      ) : (
        <form
          className="card flex flex-col gap-4 p-5"
          autoComplete="off"
          onSubmit={(event) => connect(fieldsOf(event))}
        >
          <div className="grid gap-4 sm:grid-cols-2">
            <ProviderField value={provider} onChange={setProvider} />
            <Field label="Model">
              <input
                name="model"
                required
                spellCheck={false}
                placeholder="As the provider names it"
                className="field"
              />
            </Field>
          </div>
          {provider === "openai-compatible" && (
            <Field label="Base URL" hint="It must be https, on a host that whoever runs this Redstone has allowed.">
              <input name="base_url" type="url" required placeholder="https://models.example/v1" className="field" />
            </Field>
          )}
          <Field label="API key">
            <KeyInput required />
          </Field>
          <Button type="submit" look="strong" icon={PlugZap} isBusy={test.isPending} className="self-start">
            Test and use
          </Button>
        </form>
      )}
      <Verdict report={test.data} error={test.error} />
    </Section>
  );
}

export function Model({ user }: { user: User }) {
  return (
    <>
      <ServersModel user={user} />
      <OwnModel />
      <Budgets />
    </>
  );
}
