// Beginning and ending a session, and choosing a password.
import { api } from "../api/client";
import { cache } from "../api/queries";
import type { User } from "../api/types";
import { claimDiscarded, forgetDiscarded } from "../discarded";
import { forgetDrafts, getDraft, setDraft, unsavedFiles } from "../drafts";
import { ownModel } from "../model";
import { forgetAttachments } from "../prompt/attachments";
import { Field } from "../ui/Bits";
import { confirm } from "../ui/Confirm";
import type { Fields } from "../ui/forms";
import { UnsavedFiles } from "../ui/UnsavedFiles";
import { askWhoNextTime } from "./provider";

const AUTHOR = "author";

/** Drafts and a key outlast a session that expired, but another user of the tab gets neither. */
export function claimTab(user: string): void {
  claimDiscarded(user);
  if (getDraft(AUTHOR)?.text === user) return;
  forgetDrafts();
  void forgetAttachments();
  ownModel.set(undefined);
  setDraft(AUTHOR, { text: user });
}

export function beginSession(user: User): void {
  cache.setQueryData(["session"], user);
}

async function mayDropEdits(): Promise<boolean> {
  const files = unsavedFiles();
  if (files.length === 0) return true;
  return confirm({
    title: "Sign out without saving?",
    description:
      "Your edits to these files are not saved, and signing out drops them. Cancel to go back and save them.",
    details: <UnsavedFiles files={files} />,
    verb: "Sign out anyway",
  });
}

export async function endSession(): Promise<void> {
  if (!(await mayDropEdits())) return;
  await api.DELETE("/session");
  forgetDrafts();
  forgetDiscarded();
  askWhoNextTime();
  await forgetAttachments();
  // A new document keeps nothing in memory.
  location.replace("/");
}

export function NewPassword() {
  return (
    <>
      <Field label="New password" hint="At least 8 characters.">
        <input
          name="new_password"
          type="password"
          required
          minLength={8}
          autoComplete="new-password"
          className="field"
        />
      </Field>
      <Field label="Repeat it">
        <input name="repeated" type="password" required autoComplete="new-password" className="field" />
      </Field>
    </>
  );
}

export function newPasswordIn({ text }: Fields): string {
  if (text("new_password") !== text("repeated")) throw new Error("The two passwords differ.");
  return text("new_password");
}
