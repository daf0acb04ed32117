// The server's model and the user's own, each with a connection test.
import { useMutation } from "@tanstack/react-query";
import { PlugZap, Sparkles } from "lucide-react";
import { useState, type ReactNode } from "react";
import { answer, api } from "../api/client";
import { SHOWN_IN_PLACE, useServer } from "../api/queries";
import type { ModelChoice } from "../api/types";
import { capitalized, duration } from "../format";
import { ownModel } from "../model";
import { useStore } from "../store";
import { Badge, Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { fieldsOf, type Fields } from "../ui/forms";
import { Row, Section } from "../ui/Section";
import { ErrorNotice, Loaded, Notice } from "../ui/States";

const PROVIDERS = new Map(
  Object.entries({
    anthropic: "Anthropic",
    openai: "OpenAI",
    gemini: "Google Gemini",
    "openai-compatible": "OpenAI-compatible",
  }),
);

// Without `gcTime`, the cache would keep the key for minutes after it was forgotten.
const useTest = () =>
  useMutation({
    mutationFn: (model?: ModelChoice) => answer(api.POST("/server/test-model", { body: { model } })),
    meta: SHOWN_IN_PLACE,
    gcTime: 0,
  });

function Verdict({ test: { data, error } }: { test: ReturnType<typeof useTest> }) {
  if (!data) return <ErrorNotice error={error} />;
  const tools = data.tool_calls ? ", and can call tools" : "";
  const lines = [`${data.model} answered in ${duration(data.duration_ms)}${tools}.`, ...data.warnings.map(capitalized)];
  return <Notice tone={data.warnings.length > 0 ? "warn" : "good"}>{lines.join("\n")}</Notice>;
}

function Current({
  provider,
  model,
  isInUse,
  children,
}: {
  provider: string;
  model: string;
  isInUse: boolean;
  children: ReactNode;
}) {
  return (
    <ul className="card">
      <Row lead={<Sparkles className="text-faint" />} title={model} detail={PROVIDERS.get(provider) ?? provider}>
        {isInUse && <Badge tone="good">In use</Badge>}
        {children}
      </Row>
    </ul>
  );
}

function ServerModel() {
  const [server, own, test] = [useServer(), useStore(ownModel), useTest()];
  return (
    <Section title="The server's model" description="Everyone's tasks use it unless they bring their own.">
      <Loaded query={server}>
        {({ provider, model }) =>
          model ? (
            <Current provider={provider} model={model} isInUse={!own}>
              <Button isSmall icon={PlugZap} isBusy={test.isPending} onClick={() => test.mutate(undefined)}>
                Test
              </Button>
            </Current>
          ) : (
            <Notice tone="info">
              None is set. An operator sets <code>ai.provider</code>, <code>ai.model</code> and <code>ai.api_key</code>{" "}
              in <code>redstone.toml</code>, and runs <code>redstone reload</code>.
            </Notice>
          )
        }
      </Loaded>
      <Verdict test={test} />
    </Section>
  );
}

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
            <Field label="Provider">
              <select value={provider} onChange={(event) => setProvider(event.target.value)} className="field">
                {[...PROVIDERS].map(([name, label]) => (
                  <option key={name} value={name}>
                    {label}
                  </option>
                ))}
              </select>
            </Field>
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
            <Field label="Base URL" hint="It must be https, on a host in the server's setting ai.allowed_hosts.">
              <input name="base_url" type="url" required placeholder="https://models.example/v1" className="field" />
            </Field>
          )}
          <Field label="API key">
            {/* A browser would offer to store what is typed in a password field. */}
            <input
              name="api_key"
              required
              spellCheck={false}
              autoCapitalize="none"
              className="field [-webkit-text-security:disc]"
            />
          </Field>
          <Button type="submit" look="strong" icon={PlugZap} isBusy={test.isPending} className="self-start">
            Test and use
          </Button>
        </form>
      )}
      <Verdict test={test} />
    </Section>
  );
}

export function Model() {
  return (
    <>
      <ServerModel />
      <OwnModel />
    </>
  );
}
