// Sets one user's quotas, beside what they use and what the default is.
import { useState } from "react";
import type { BodyOf, User } from "../api/types";
import { FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { useUsage } from "./adminQueries";
import { QUOTAS, type Quota } from "./Usage";

function QuotaField({ user, quota }: { user: User; quota: Quota }) {
  const { name, label, unit, show, used } = quota;
  const [mode, setMode] = useState(user.quota_modes?.[name] ?? "default");
  const all = useUsage().data;
  const [usage, usual] = [all?.users.find((one) => one.user?.id === user.id), all?.defaults?.[name]];
  const theDefault = user.admin ? " (no limit)" : usual ? ` (${show(usual)})` : "";
  return (
    <fieldset className="min-w-0">
      <legend className="mb-1.5 font-medium">
        {label} {usage && <span className="font-normal text-soft">· {show(used(usage))} in use</span>}
      </legend>
      <div className="grid grid-cols-[3fr_2fr] items-center gap-2">
        <select
          name={`${name}_mode`}
          aria-label={`${label}: kind of limit`}
          value={mode}
          onChange={({ target }) => setMode(target.value)}
          className="field"
        >
          <option value="default">Default{theDefault}</option>
          <option value="custom">At most…</option>
          <option value="unlimited">No limit</option>
          <option value="none">None allowed</option>
        </select>
        {mode === "custom" && (
          <div className="flex min-w-0 items-center gap-2 text-soft">
            <input
              name={name}
              aria-label={`${label}: at most`}
              type="number"
              min={1}
              max={2 ** 32 - 1}
              required
              defaultValue={user.quotas?.[name] || usual}
              className="field text-ink"
            />
            {unit}
          </div>
        )}
      </div>
    </fieldset>
  );
}

interface Props {
  user: User;
  update: (body: BodyOf<"UpdateUser">) => Promise<User>;
  onClose: () => void;
}

export function QuotaDialog({ user, update, onClose }: Props) {
  const save = async ({ text }: Fields) => {
    const asked = QUOTAS.map(({ name }) => ({ name, mode: text(`${name}_mode`), most: Number(text(name)) }));
    // Only what was changed is sent, so that another admin's change to the rest stays.
    const changed = asked.filter(
      ({ name, mode, most }) => mode !== user.quota_modes?.[name] || (mode === "custom" && most !== user.quotas?.[name]),
    );
    const numbers = changed.filter(({ mode }) => mode === "custom");
    await update({
      quotas: Object.fromEntries(numbers.map(({ name, most }) => [name, most])),
      quota_modes: Object.fromEntries(changed.map(({ name, mode }) => [name, mode])),
    });
  };
  return (
    <FormDialog
      title={`Quotas of ${user.name}`}
      description="A lower quota deletes no project. They cannot add more until they are under it."
      verb="Save"
      onSubmit={save}
      onClose={onClose}
    >
      {QUOTAS.map((quota) => (
        <QuotaField key={quota.name} user={user} quota={quota} />
      ))}
    </FormDialog>
  );
}
