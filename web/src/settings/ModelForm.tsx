// The form in which an admin sets up the server's model. It is saved only once the model has answered.
import { useMutation } from "@tanstack/react-query";
import { ChevronRight, List, PlugZap } from "lucide-react";
import { useState, type ChangeEvent } from "react";
import { answer, api } from "../api/client";
import { refresh } from "../api/queries";
import type { BodyOf, ListedModel, ModelReport, ServerModel } from "../api/types";
import { capitalized } from "../format";
import { Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/States";
import { HOLDS_A_KEY, KeyInput, ProviderField } from "./ModelParts";

const COMPATIBLE = "openai-compatible";
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const MAX_CONTEXT_TOKENS = 2_000_000;
const PRICES = [
  ["input_price", "Input price"],
  ["cached_input_price", "Cached input price"],
  ["output_price", "Output price"],
] as const;

/** What each field holds at first. */
const draftOf = ({ provider, base_url, workspace, model, options }: ServerModel) => ({
  provider: provider || (base_url ? COMPATIBLE : "anthropic"),
  base_url,
  api_key: "",
  workspace,
  model,
  effort: options?.effort ?? "",
  context_tokens: String(options?.context_tokens || ""),
  input_price: String(options?.input_price ?? ""),
  cached_input_price: String(options?.cached_input_price ?? ""),
  output_price: String(options?.output_price ?? ""),
});

type Draft = ReturnType<typeof draftOf>;

const accountOf = ({ provider, base_url, api_key, workspace }: Draft) => ({ provider, base_url, api_key, workspace });

const requestOf = (draft: Draft): BodyOf<"SetModel"> => ({
  account: accountOf(draft),
  model: draft.model,
  options: {
    effort: draft.effort,
    context_tokens: Number(draft.context_tokens),
    ...Object.fromEntries(PRICES.filter(([name]) => draft[name]).map(([name]) => [name, Number(draft[name])])),
  },
});

function addressHint({ allowed_base_url, allowed_hosts }: ServerModel): string {
  const hosts = allowed_hosts.length > 0 && `https on ${allowed_hosts.join(", ")}`;
  const allowed = [allowed_base_url, hosts].filter(Boolean).join(", or ") || "no address";
  return `This server allows ${allowed}. For another, such as a local one, ask whoever runs this Redstone.`;
}

/** The provider's models, narrowed by what is typed until that is the whole name of one. */
function Choices(props: { models: ListedModel[]; typed: string; onChoose: (model: ListedModel) => void }) {
  const { models, typed, onChoose } = props;
  const wanted = models.some(({ id }) => id === typed) ? "" : typed.trim().toLowerCase();
  const shown = models.filter(({ id, name }) => `${id} ${name}`.toLowerCase().includes(wanted));
  if (shown.length === 0) return <p className="text-soft">The provider lists no such model. You can still try it.</p>;
  return (
    <ul aria-label="The provider's models" className="max-h-52 overflow-y-auto rounded-lg border p-1">
      {shown.map((model) => (
        <li key={model.id}>
          <button
            type="button"
            aria-pressed={model.id === typed}
            onClick={() => onChoose(model)}
            className="w-full rounded-md px-2 py-1.5 text-left wrap-anywhere hover:bg-wash aria-pressed:bg-wash aria-pressed:font-medium"
          >
            {model.id} {model.name !== model.id && <span className="text-faint">{model.name}</span>}
          </button>
        </li>
      ))}
    </ul>
  );
}

export function ModelForm(props: {
  current: ServerModel;
  onSaved: (report?: ModelReport) => void;
  onCancel?: () => void;
}) {
  const { current, onSaved, onCancel } = props;
  const [draft, setDraft] = useState(() => draftOf(current));
  const change = (changes: Partial<Draft>) => setDraft((old) => ({ ...old, ...changes }));
  const field = (name: keyof Draft) => ({
    name,
    value: draft[name],
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLSelectElement>) => change({ [name]: event.target.value }),
  });
  const list = useMutation({
    mutationFn: () => answer(api.POST("/server/list-models", { body: { account: accountOf(draft) } })),
    ...HOLDS_A_KEY,
  });
  const save = useMutation({
    mutationFn: async () => {
      const { report } = await answer(api.POST("/server/model", { body: requestOf(draft) }));
      await refresh("server");
      onSaved(report ?? undefined);
    },
    ...HOLDS_A_KEY,
  });
  // A key that was typed for one provider must not go to the next.
  const switchTo = (provider: string) => {
    const base_url = provider === COMPATIBLE ? current.allowed_base_url : "";
    change({ provider, base_url, api_key: "", workspace: "", model: "", context_tokens: "" });
    list.reset();
    save.reset();
  };
  const choose = ({ id, context_tokens }: ListedModel) =>
    change({ model: id, context_tokens: String(Math.min(context_tokens, MAX_CONTEXT_TOKENS) || draft.context_tokens) });

  const isCompatible = draft.provider === COMPATIBLE;
  const isSameAddress = draft.provider === current.provider && draft.base_url === current.base_url;
  const hasStoredKey = current.source === "admin" && current.has_key && isSameAddress;
  return (
    <form
      aria-label="The server's model"
      className="card flex flex-col gap-4 p-5"
      autoComplete="off"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate();
      }}
    >
      <ProviderField value={draft.provider} onChange={switchTo} />
      {(isCompatible || current.base_url || current.allowed_base_url) && (
        <Field label="Base URL" hint={addressHint(current)}>
          <input
            {...field("base_url")}
            type="url"
            required={isCompatible}
            placeholder={isCompatible ? "https://openrouter.ai/api/v1" : "The provider's usual one"}
            className="field"
          />
        </Field>
      )}
      <Field label="API key" hint="It is stored encrypted, goes only to this provider, and is never shown again.">
        <KeyInput
          {...field("api_key")}
          required={!hasStoredKey && !draft.base_url}
          placeholder={hasStoredKey ? "Leave empty to keep the stored key" : undefined}
        />
      </Field>
      <div className="grid grid-cols-[1fr_auto] items-end gap-2">
        <Field label="Model">
          <input
            {...field("model")}
            required
            spellCheck={false}
            autoCapitalize="none"
            placeholder="Type or list"
            className="field"
          />
        </Field>
        <Button icon={List} isBusy={list.isPending} onClick={() => list.mutate()} className="h-9!">
          List models
        </Button>
      </div>
      <ErrorNotice error={list.error} />
      {list.data && <Choices models={list.data.models} typed={draft.model} onChoose={choose} />}
      <div className="flex flex-col gap-1.5">
        <div className="grid gap-4 sm:grid-cols-3">
          {PRICES.map(([name, label]) => (
            <Field key={name} label={label}>
              <input {...field(name)} type="number" min={0} step="any" placeholder="Optional" className="field" />
            </Field>
          ))}
        </div>
        <p className="text-xs text-faint">
          Each is for a million tokens. Without prices, receipts show no cost and budgets cannot be kept.
        </p>
      </div>
      <details open={isCompatible} className="group">
        <summary className="flex w-fit list-none items-center gap-1.5 rounded-sm font-medium text-soft">
          <ChevronRight className="size-3.5 transition group-open:rotate-90" /> More options
        </summary>
        <div className="mt-3 grid gap-4 sm:grid-cols-2">
          <Field label="Effort" hint="More thinking is slower, and costs more.">
            <select {...field("effort")} className="field">
              <option value="">Default</option>
              {EFFORTS.map((effort) => (
                <option key={effort} value={effort}>
                  {capitalized(effort)}
                </option>
              ))}
            </select>
          </Field>
          <Field label="Context window" hint="In tokens. A local model needs it.">
            <input
              {...field("context_tokens")}
              type="number"
              min={0}
              max={MAX_CONTEXT_TOKENS}
              placeholder="Default"
              className="field"
            />
          </Field>
          {draft.provider === "anthropic" && (
            <Field label="Workspace" hint="Only for a key that belongs to a whole organisation.">
              <input {...field("workspace")} spellCheck={false} placeholder="None" className="field" />
            </Field>
          )}
        </div>
      </details>
      <ErrorNotice error={save.error} />
      <div className="flex gap-2">
        <Button type="submit" look="strong" icon={PlugZap} isBusy={save.isPending}>
          Test and save
        </Button>
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
      </div>
    </form>
  );
}
