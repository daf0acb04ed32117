// The ways in which the user signs in.
import { useMutation } from "@tanstack/react-query";
import { NewPassword, newPasswordIn } from "../account/session";
import { SignOnLink } from "../account/SignOnLink";
import { api } from "../api/client";
import { SHOWN_IN_PLACE } from "../api/queries";
import type { User } from "../api/types";
import { Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { fieldsOf, type Fields } from "../ui/forms";
import { Section } from "../ui/Section";
import { ErrorNotice, Notice } from "../ui/States";

function Password({ user }: { user: User }) {
  const change = useMutation({
    mutationFn: async (fields: Fields) =>
      api.POST("/session/password", {
        body: { old_password: fields.text("old_password"), new_password: newPasswordIn(fields) },
      }),
    meta: SHOWN_IN_PLACE,
  });
  return (
    <Section
      title="Password"
      description={`You are signed in as ${user.name}, ${user.admin ? "an admin" : "a member"}.`}
    >
      <form
        className="card flex flex-col gap-4 p-5 *:max-w-sm"
        onSubmit={(event) => {
          const form = event.currentTarget;
          change.mutate(fieldsOf(event), { onSuccess: () => form.reset() });
        }}
      >
        <input hidden readOnly autoComplete="username" value={user.name} />
        <Field label="Current password">
          <input name="old_password" type="password" required autoComplete="current-password" className="field" />
        </Field>
        <NewPassword />
        <ErrorNotice error={change.error} />
        {change.isSuccess && <Notice tone="good">Your password is changed.</Notice>}
        <Button type="submit" look="strong" isBusy={change.isPending} className="self-start">
          Change password
        </Button>
      </form>
    </Section>
  );
}

export function Account({ user }: { user: User }) {
  return (
    <>
      {user.has_password && <Password user={user} />}
      <SignOnLink user={user} />
    </>
  );
}
