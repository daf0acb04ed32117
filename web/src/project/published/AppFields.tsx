// A published app's name and access, as the first release and its settings both ask for them.
import { Globe, Lock, UsersRound } from "lucide-react";
import type { App } from "../../api/types";
import { Field } from "../../ui/Bits";
import { Radios, type Option } from "../../ui/Choices";
import type { Fields } from "../../ui/forms";

export const ACCESS: Option[] = [
  { value: "private", label: "Only me", hint: "You sign in to open it.", Icon: Lock },
  {
    value: "team",
    label: "My team",
    hint: "Everyone with an account on this Redstone, after signing in.",
    Icon: UsersRound,
  },
  { value: "public", label: "Anyone", hint: "Whoever can reach the address, without signing in.", Icon: Globe },
];

export const nameAndAccessIn = ({ text }: Fields) => ({
  name: text("name").trim().toLowerCase().replace(/\s+/g, "-"),
  access: text("access"),
});

export function NameAndAccess({
  name,
  access,
  domain,
  hint,
}: Pick<App, "name" | "access" | "domain"> & { hint?: string }) {
  return (
    <>
      <Field label="Address" hint={hint ?? "Letters, digits and hyphens."}>
        <span className="flex items-center gap-1.5">
          <input
            name="name"
            required
            maxLength={63}
            defaultValue={name}
            autoComplete="off"
            autoCapitalize="none"
            spellCheck={false}
            className="field flex-1"
          />
          <span className="max-w-1/2 wrap-anywhere text-soft">.{domain}</span>
        </span>
      </Field>
      <Radios name="access" legend="Who can open it" options={ACCESS} chosen={access || "private"} />
    </>
  );
}
