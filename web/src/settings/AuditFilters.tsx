// Narrows the audit log by user, project, action and days.
import type { ChangeEvent } from "react";
import { Field } from "../ui/Bits";
import { ACTIONS } from "./auditWords";

export const NO_FILTER = { user: "", project_id: "", action: "", since: "", until: "" };

/** `since` and `until` are days in the reader's time zone. */
export type Filter = typeof NO_FILTER;

const moment = (day: string, time: string) => day && new Date(`${day}T${time}`).toISOString();

export const queryOf = (filter: Filter): Filter => ({
  ...filter,
  since: moment(filter.since, "00:00:00"),
  until: moment(filter.until, "23:59:59.999"),
});

interface Props {
  filter: Filter;
  users: string[];
  /** From each id to its name. */
  projects: Map<string, string>;
  onChange: (filter: Filter) => void;
}

export function AuditFilters({ filter, users, projects, onChange }: Props) {
  const field = (name: keyof Filter) => ({
    name,
    value: filter[name],
    className: "field truncate [select&]:pr-7",
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLSelectElement>) =>
      onChange({ ...filter, [name]: event.target.value }),
  });
  return (
    <search className="grid grid-cols-2 gap-3 max-lg:*:nth-3:col-span-2 lg:grid-cols-5">
      <Field label="User">
        <select {...field("user")}>
          <option value="">Anyone</option>
          {users.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="Project">
        <select {...field("project_id")}>
          <option value="">Any</option>
          {[...projects].map(([id, name]) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Action">
        <select {...field("action")}>
          <option value="">Any</option>
          {Object.entries(ACTIONS).map(([group, [label, verbs]]) => (
            <optgroup key={group} label={label}>
              {Object.keys(verbs).length > 1 && <option value={group}>{label}: all</option>}
              {Object.entries(verbs).map(([verb, words]) => (
                <option key={verb} value={`${group}.${verb}`}>
                  {words}
                </option>
              ))}
            </optgroup>
          ))}
        </select>
      </Field>
      <Field label="From">
        <input type="date" max="9000-12-31" {...field("since")} />
      </Field>
      <Field label="To">
        <input type="date" max="9000-12-31" {...field("until")} />
      </Field>
    </search>
  );
}
