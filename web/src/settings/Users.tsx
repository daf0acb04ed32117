// Everyone who has an account, for an admin.
import { UserPlus } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { refresh } from "../api/queries";
import type { User } from "../api/types";
import { relative } from "../format";
import { CopyField, Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Rows, Section } from "../ui/Section";
import { ErrorNotice, Loaded } from "../ui/States";
import { useUsage, useUsers } from "./adminQueries";
import { Usage } from "./Usage";
import { UserRow } from "./UserRow";

export function Users({ user: self }: { user: User }) {
  const [users, usage] = [useUsers(), useUsage()];
  const usageOf = new Map(usage.data?.users.map((one) => [one.user?.id, one]));
  const [isAdding, setAdding] = useState(false);
  const [invited, setInvited] = useState<User>();
  const invite = async ({ text }: Fields) => {
    const user = await answer(api.POST("/users", { body: { name: text("name"), admin: text("role") === "admin" } }));
    void refresh("admin", "usage");
    await refresh("admin", "users");
    setInvited(user);
  };
  const add = (
    <Button look="strong" icon={UserPlus} onClick={() => setAdding(true)}>
      Invite
    </Button>
  );
  return (
    <Section
      title="Users"
      description="Everyone who has an account, and what they use of their quotas."
      action={add}
    >
      <Loaded query={users}>
        {(listed) => (
          <Rows>
            {listed.map((user) => (
              <UserRow key={user.id} user={user} isSelf={user.id === self.id} onInvited={setInvited}>
                <Usage user={user} usage={usageOf.get(user.id)} budget={usage.data?.monthly_budget ?? undefined} />
              </UserRow>
            ))}
          </Rows>
        )}
      </Loaded>
      {users.isSuccess && <ErrorNotice error={usage.error} />}
      {isAdding && (
        <FormDialog
          title="Invite someone"
          description="You get a link with which they choose their password."
          verb="Create the link"
          onSubmit={invite}
          onClose={() => setAdding(false)}
        >
          <Field label="User name">
            <input name="name" required autoComplete="off" autoCapitalize="none" className="field" />
          </Field>
          <Field label="Role">
            <select name="role" className="field">
              <option value="member">Member</option>
              <option value="admin">Admin</option>
            </select>
          </Field>
        </FormDialog>
      )}
      {invited && (
        <Dialog
          title={`Send this link to ${invited.name}`}
          description={`It works once, expires ${relative(invited.link_expires_at)}, and will not be shown again.`}
          onClose={() => setInvited(undefined)}
        >
          <CopyField label="Invitation link" value={invited.invite_url} />
        </Dialog>
      )}
    </Section>
  );
}
