// What the server's model and the user's own have in common on the page.
import { useMutation } from "@tanstack/react-query";
import { Sparkles } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { answer, api } from "../api/client";
import { SHOWN_IN_PLACE } from "../api/queries";
import type { ModelChoice, ModelReport } from "../api/types";
import { duration, plain } from "../format";
import { Badge, Field } from "../ui/Bits";
import { Row } from "../ui/Section";
import { ErrorNotice, Notice } from "../ui/States";

const PROVIDERS = new Map(
  Object.entries({
    anthropic: "Anthropic",
    openai: "OpenAI",
    gemini: "Google Gemini",
    "openai-compatible": "OpenAI-compatible",
  }),
);

/** For a mutation that is given a key. Without `gcTime`, the cache would keep it for minutes. */
export const HOLDS_A_KEY = { meta: SHOWN_IN_PLACE, gcTime: 0 };

export const useTest = () =>
  useMutation({
    mutationFn: (model?: ModelChoice) => answer(api.POST("/server/test-model", { body: { model } })),
    ...HOLDS_A_KEY,
  });

export function Verdict({ report, error }: { report?: ModelReport | null; error?: Error | null }) {
  if (!report) return <ErrorNotice error={error} />;
  const { model, duration_ms, tool_calls, warnings } = report;
  const answered = `${model} answered in ${duration(duration_ms)}${tool_calls ? ", and can call tools" : ""}.`;
  return (
    <Notice tone={warnings.length > 0 ? "warn" : "good"}>{[answered, ...warnings.map(plain)].join("\n")}</Notice>
  );
}

export function Current(props: { provider: string; model: string; isInUse: boolean; children: ReactNode }) {
  const { provider, model, isInUse, children } = props;
  return (
    <ul className="card">
      <Row lead={<Sparkles className="text-faint" />} title={model} detail={PROVIDERS.get(provider) ?? provider}>
        {isInUse && <Badge tone="good">In use</Badge>}
        {children}
      </Row>
    </ul>
  );
}

export function ProviderField({ value, onChange }: { value: string; onChange: (provider: string) => void }) {
  return (
    <Field label="Provider">
      <select value={value} onChange={(event) => onChange(event.target.value)} className="field">
        {[...PROVIDERS].map(([name, label]) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
      </select>
    </Field>
  );
}

/** Not a password field, since a browser would offer to store what is typed in one. */
export const KeyInput = (props: ComponentProps<"input">) => (
  <input
    name="api_key"
    spellCheck={false}
    autoCapitalize="none"
    className="field [-webkit-text-security:disc] placeholder-shown:[-webkit-text-security:none]"
    {...props}
  />
);
