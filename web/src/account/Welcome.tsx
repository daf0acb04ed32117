// The screens before a session: sign-in, making the first admin, and taking up an invitation.
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { answer, api } from "../api/client";
import { hasCode } from "../api/errors";
import { SHOWN_IN_PLACE } from "../api/queries";
import type { SignInOptions } from "../api/types";
import { unsavedFiles } from "../drafts";
import { links } from "../route";
import { Field, Mark, useTitle } from "../ui/Bits";
import { Button, buttonClass } from "../ui/Button";
import { fieldsOf, type Fields } from "../ui/forms";
import { ErrorNotice, Loaded } from "../ui/States";
import { beginSignOn, here, keepTrip, SIGN_ON_PAGE, useSignInOptions } from "./provider";
import { beginSession, NewPassword, newPasswordIn } from "./session";

const WORDS = {
  signIn: { title: "Sign in to Redstone", lead: "Describe an app, and watch it being built." },
  app: { title: "Sign in to open this app", lead: "Use your Redstone account." },
  expired: { title: "Your session has ended", lead: "Sign in again. What you typed is still here." },
};

const CARD = "card mt-7 flex w-full max-w-sm flex-col gap-4 rounded-2xl p-6 text-left shadow-float";
const FOOTNOTE = "mt-6 max-w-xs text-xs leading-relaxed text-faint";

function Screen({ title, lead, children }: { title: string; lead: ReactNode; children?: ReactNode }) {
  return (
    <main className="glow flex min-h-dvh shrink-0 flex-col items-center justify-center px-4 py-12 text-center">
      <Mark className="size-11" />
      <h1 className="mt-5 text-2xl font-semibold tracking-tight">{title}</h1>
      <p className="mt-1.5 max-w-sm leading-relaxed wrap-anywhere text-soft">{lead}</p>
      {children}
    </main>
  );
}

export function AwaitingSetup() {
  const lead = (
    <>
      To make the first one, open the link that <code>redstone up</code> printed. It is in the service's log, and each
      start prints a new one.
    </>
  );
  return <Screen title="Redstone has no account yet" lead={lead} />;
}

function NameField() {
  return (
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
  );
}

function ProviderButton(props: { options: SignInOptions; invite?: string; staysOpen?: boolean }) {
  const { options, invite, staysOpen } = props;
  const setOut = useMutation({
    mutationFn: () => beginSignOn(invite),
    meta: SHOWN_IN_PLACE,
    onSuccess: (url) => {
      keepTrip({ next: invite ? "/" : here(), back: here() });
      location.assign(url);
    },
  });
  const press = () => {
    // The provider returns to one address only, and a session holds only at the address where it began.
    const page = options.origin + SIGN_ON_PAGE;
    if (options.origin !== location.origin && !invite) location.assign(`${page}?next=${encodeURIComponent(here())}`);
    else if (staysOpen) window.open(`${page}?tab`);
    else setOut.mutate();
  };
  return (
    <>
      <Button look="primary" isBusy={setOut.isPending} onClick={press} className="h-9">
        Continue with {options.provider}
      </Button>
      <ErrorNotice error={setOut.error} />
    </>
  );
}

const Or = () => <p className="text-center text-xs text-faint">or</p>;

function SignIn({ kind, options }: { kind: keyof typeof WORDS; options: SignInOptions }) {
  useTitle("Sign in");
  const [isFirstAdmin, setIsFirstAdmin] = useState(false);
  const submit = useMutation({
    mutationFn: ({ text }: Fields) =>
      answer(api.POST("/session", { body: { name: text("name"), password: text("password") } })),
    meta: SHOWN_IN_PLACE,
    onSuccess: beginSession,
  });
  const takesPassword = options.passwords || isFirstAdmin;
  return (
    <Screen {...WORDS[kind]}>
      <div className={CARD}>
        {options.provider && (
          <ProviderButton options={options} staysOpen={kind === "expired" || unsavedFiles().length > 0} />
        )}
        {options.provider && takesPassword && <Or />}
        {takesPassword && (
          <form className="flex flex-col gap-4" onSubmit={(event) => submit.mutate(fieldsOf(event))}>
            <NameField />
            <Field label="Password">
              <input name="password" type="password" required autoComplete="current-password" className="field" />
            </Field>
            <ErrorNotice error={submit.error} />
            <Button
              type="submit"
              look={options.provider ? "plain" : "primary"}
              isBusy={submit.isPending}
              className="mt-1 h-9"
            >
              Sign in
            </Button>
          </form>
        )}
      </div>
      <p className={FOOTNOTE}>
        {takesPassword ? (
          "No account, or no password? Ask an admin for a link."
        ) : (
          <button type="button" className="underline underline-offset-2" onClick={() => setIsFirstAdmin(true)}>
            Sign in as the first admin
          </button>
        )}
      </p>
    </Screen>
  );
}

function Invited({ isSetup, code, options }: { isSetup: boolean; code: string; options: SignInOptions }) {
  useTitle("Welcome");
  const invitation = useQuery({
    queryKey: ["invitation", code],
    queryFn: () => answer(api.POST("/invitation", { body: { code } })),
    staleTime: Infinity,
  });
  const submit = useMutation({
    mutationFn: async (fields: Fields) =>
      answer(api.POST("/setup", { body: { code, name: fields.text("name"), password: newPasswordIn(fields) } })),
    meta: SHOWN_IN_PLACE,
    onSuccess: (user) => {
      beginSession(user);
      location.replace(links.home);
    },
  });
  if (hasCode(invitation.error, "UNAUTHENTICATED") && !submit.isSuccess) {
    const remedy = isSetup ? "Each start of Redstone prints a new one until then." : "If not, ask an admin for a new one.";
    const question = isSetup ? "Sign in, if the first account has been made." : "Sign in, if you have used it.";
    return (
      <Screen title="This link no longer works" lead={`It is used up or too old. ${question} ${remedy}`}>
        <a href={links.home} className={`mt-6 ${buttonClass("primary")}`}>
          Go to sign-in
        </a>
      </Screen>
    );
  }
  return (
    <Loaded query={invitation}>
      {({ user, reset, passwords, sign_on }) => {
        const [title, verb] = isSetup
          ? ["Set up Redstone", "Create account"]
          : reset
            ? ["Reset your sign-in", "Set the password"]
            : ["Welcome to Redstone", "Join"];
        const lead = (
          <>
            Choose {sign_on ? "how to sign in to" : "a password for"} the account <strong>{user}</strong>.
          </>
        );
        return (
          <Screen title={title} lead={isSetup ? "Make the first account. It will be the admin." : lead}>
            <div className={CARD}>
              {sign_on && <ProviderButton options={options} invite={code} />}
              {sign_on && passwords && <Or />}
              {passwords && (
                <form className="flex flex-col gap-4" onSubmit={(event) => submit.mutate(fieldsOf(event))}>
                  {isSetup ? <NameField /> : <input hidden readOnly autoComplete="username" value={user} />}
                  <NewPassword />
                  <ErrorNotice error={submit.error} />
                  <Button
                    type="submit"
                    look={sign_on ? "plain" : "primary"}
                    isBusy={submit.isPending}
                    className="mt-1 h-9"
                  >
                    {verb}
                  </Button>
                </form>
              )}
            </div>
            <p className={FOOTNOTE}>
              <a href={links.home} className="underline underline-offset-2">
                I already have an account
              </a>
            </p>
          </Screen>
        );
      }}
    </Loaded>
  );
}

export function Welcome({ kind, code = "" }: { kind: keyof typeof WORDS | "setup" | "invite"; code?: string }) {
  return (
    <Loaded query={useSignInOptions()}>
      {(options) =>
        kind === "setup" || kind === "invite" ? (
          <Invited isSetup={kind === "setup"} code={code} options={options} />
        ) : (
          <SignIn kind={kind} options={options} />
        )
      }
    </Loaded>
  );
}
