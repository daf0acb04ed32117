// The screens before a session: sign-in, making the first admin, and taking up an invitation.
import { useMutation } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { SHOWN_IN_PLACE } from "../api/queries";
import { links } from "../route";
import { Field, Mark, useTitle } from "../ui/Bits";
import { Button } from "../ui/Button";
import { fieldsOf, type Fields } from "../ui/forms";
import { ErrorNotice } from "../ui/States";
import { beginSession, NewPassword, newPasswordIn } from "./session";

const WORDS = {
  signIn: { title: "Sign in to Redstone", lead: "Describe an app, and watch it being built.", verb: "Sign in" },
  app: { title: "Sign in to open this app", lead: "Use your Redstone account.", verb: "Sign in" },
  setup: { title: "Set up Redstone", lead: "Make the first account. It will be the admin.", verb: "Create account" },
  invite: { title: "Welcome to Redstone", lead: "Choose a password for your account.", verb: "Join" },
};

const PAGE = "glow flex min-h-dvh shrink-0 flex-col items-center justify-center px-4 py-12 text-center";

export function AwaitingSetup() {
  return (
    <main className={PAGE}>
      <Mark className="size-11" />
      <h1 className="mt-5 text-2xl font-semibold tracking-tight">Redstone has no account yet</h1>
      <p className="mt-2 max-w-sm leading-relaxed text-soft">
        To make the first one, open the link that <code>redstone up</code> printed. It is in the service's log, and each
        start prints a new one.
      </p>
    </main>
  );
}

export function Welcome({ kind, code }: { kind: keyof typeof WORDS; code?: string }) {
  const { title, lead, verb } = WORDS[kind];
  useTitle(code ? "Welcome" : "Sign in");
  const submit = useMutation({
    mutationFn: async (fields: Fields) =>
      code
        ? answer(api.POST("/setup", { body: { code, name: fields.text("name"), password: newPasswordIn(fields) } }))
        : answer(api.POST("/session", { body: { name: fields.text("name"), password: fields.text("password") } })),
    meta: SHOWN_IN_PLACE,
    onSuccess: (user) => {
      beginSession(user);
      if (code) location.replace(links.home);
    },
  });
  return (
    <main className={PAGE}>
      <Mark className="size-11" />
      <h1 className="mt-5 text-2xl font-semibold tracking-tight">{title}</h1>
      <p className="mt-1.5 text-soft">{lead}</p>
      <form
        className="card mt-7 flex w-full max-w-sm flex-col gap-4 rounded-2xl p-6 text-left shadow-float"
        onSubmit={(event) => submit.mutate(fieldsOf(event))}
      >
        {kind !== "invite" && (
          <Field label="User name">
            <input
              name="name"
              required
              autoFocus
              autoComplete="username"
              autoCapitalize="none"
              spellCheck={false}
              className="field"
            />
          </Field>
        )}
        {code ? (
          <NewPassword />
        ) : (
          <Field label="Password">
            <input name="password" type="password" required autoComplete="current-password" className="field" />
          </Field>
        )}
        <ErrorNotice error={submit.error} />
        <Button type="submit" look="primary" isBusy={submit.isPending} className="mt-1 h-9">
          {verb}
        </Button>
      </form>
      <p className="mt-6 max-w-xs text-xs leading-relaxed text-faint">
        {code ? (
          <a href={links.home} className="underline underline-offset-2">
            I already have an account
          </a>
        ) : (
          "No account, or no password? Ask an admin for a link."
        )}
      </p>
    </main>
  );
}
