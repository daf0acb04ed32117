// The part of the account's settings that links it to the single sign-on provider, or unlinks it.
import { useMutation } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { cache, SHOWN_IN_PLACE } from "../api/queries";
import type { User } from "../api/types";
import { Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { fieldsOf } from "../ui/forms";
import { Section } from "../ui/Section";
import { ErrorNotice } from "../ui/States";
import { here, keepTrip, useSignInOptions } from "./provider";

export function SignOnLink({ user }: { user: User }) {
  const options = useSignInOptions().data;
  const link = useMutation({
    mutationFn: (password: string) => answer(api.POST("/session/sign-on", { body: { password } })),
    meta: SHOWN_IN_PLACE,
    onSuccess: ({ url }) => {
      keepTrip({ next: here(), back: here() });
      location.assign(url);
    },
  });
  const unlink = useMutation({
    mutationFn: () => answer(api.DELETE("/session/sign-on")),
    onSuccess: (unlinked) => cache.setQueryData(["session"], unlinked),
  });
  if (!options?.provider) return null;

  const { provider, passwords } = options;
  const askToUnlink = async () => {
    const description = "You will sign in with your password only, and other browsers are signed out.";
    if (await confirm({ title: `Unlink from ${provider}?`, description, verb: "Unlink" })) unlink.mutate();
  };
  if (user.sign_on) {
    const canUnlink = user.has_password && (passwords || user.first_admin);
    return (
      <Section
        title="Single sign-on"
        description={`The account ${user.name} signs in with ${provider}${user.email && ` as ${user.email}`}.`}
        action={
          canUnlink && (
            <Button isBusy={unlink.isPending} onClick={askToUnlink}>
              Unlink
            </Button>
          )
        }
      >
        {null}
      </Section>
    );
  }
  return (
    <Section title="Single sign-on" description={`Link this account, to sign in to it with ${provider}.`}>
      <form
        className="card flex flex-col gap-4 p-5 *:max-w-sm"
        onSubmit={(event) => link.mutate(fieldsOf(event).text("password"))}
      >
        <input hidden readOnly autoComplete="username" value={user.name} />
        <Field label="Your Redstone password">
          <input name="password" type="password" required autoComplete="current-password" className="field" />
        </Field>
        <ErrorNotice error={link.error} />
        <Button type="submit" look="strong" isBusy={link.isPending} className="self-start">
          Link to {provider}
        </Button>
      </form>
    </Section>
  );
}
