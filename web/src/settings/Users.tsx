// Everyone who has an account, for an admin.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Ban, Ellipsis, Gauge, Link, Shield, Trash2, UserPlus } from "lucide-react";
import { useState } from "react";
import { Avatar } from "../account/TopBar";
import { all, answer, api, at } from "../api/client";
import { refresh } from "../api/queries";
import type { BodyOf, User } from "../api/types";
import { relative } from "../format";
import { Badge, CopyField, Field } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Menu, MenuItem, MenuRule } from "../ui/Menu";
import { Row, Rows, Section } from "../ui/Section";
import { Loaded } from "../ui/States";

const QUOTAS = [
  ["projects", "Projects"],
  ["storage_mb", "Storage (MiB)"],
  ["previews", "Live previews"],
] as const;

type UserChange = BodyOf<"UpdateUser">;

function UserRow({ user, isSelf, onInvited }: { user: User; isSelf: boolean; onInvited: (user: User) => void }) {
  const [dialog, setDialog] = useState<"quotas" | "reset" | "delete">();
  const close = () => setDialog(undefined);
  const update = (body: UserChange) =>
    answer(api.PATCH("/users/{user}", { ...at({ user: user.id }), body })).finally(() => refresh("users"));
  const toggleAdmin = useMutation({ mutationFn: () => update({ admin: !user.admin }) });
  const toggleDisabled = useMutation({ mutationFn: () => update({ disabled: !user.disabled }) });
  // One that is sent unchanged would stop following the server's default.
  const setQuotas = ({ text }: Fields) => {
    const changed = QUOTAS.filter(([name]) => Number(text(name)) !== user.quotas?.[name]);
    return update({ quotas: Object.fromEntries(changed.map(([name]) => [name, Number(text(name))])) });
  };
  return (
    <Row lead={<Avatar name={user.name} />} title={user.name} detail={`Added ${relative(user.created_at)}`}>
      {isSelf && <Badge>You</Badge>}
      {user.disabled ? <Badge tone="bad">Disabled</Badge> : !user.has_password && <Badge>Invited</Badge>}
      <Badge tone={user.admin ? "warn" : "plain"}>{user.admin ? "Admin" : "Member"}</Badge>
      <Menu label={`Actions for ${user.name}`} face={<Ellipsis />}>
        <MenuItem icon={Gauge} onClick={() => setDialog("quotas")}>
          Quotas…
        </MenuItem>
        <MenuItem icon={Shield} disabled={isSelf} onClick={() => toggleAdmin.mutate()}>
          Make {user.admin ? "a member" : "an admin"}
        </MenuItem>
        <MenuItem icon={Link} disabled={isSelf} onClick={() => setDialog("reset")}>
          Reset the password…
        </MenuItem>
        <MenuRule />
        <MenuItem icon={Ban} disabled={isSelf} onClick={() => toggleDisabled.mutate()}>
          {user.disabled ? "Enable" : "Disable"}
        </MenuItem>
        <MenuItem icon={Trash2} isDestructive disabled={isSelf} onClick={() => setDialog("delete")}>
          Delete…
        </MenuItem>
      </Menu>
      {dialog === "quotas" && (
        <FormDialog
          title={`Quotas of ${user.name}`}
          description="0 stands for the default: the server's quota for a member, and no limit for an admin."
          verb="Save"
          onSubmit={setQuotas}
          onClose={close}
        >
          <div className="grid gap-3 sm:grid-cols-3">
            {QUOTAS.map(([name, label]) => (
              <Field key={name} label={label}>
                <input
                  name={name}
                  type="number"
                  min={0}
                  max={2 ** 32 - 1}
                  required
                  defaultValue={user.quotas?.[name]}
                  className="field"
                />
              </Field>
            ))}
          </div>
        </FormDialog>
      )}
      {dialog === "reset" && (
        <FormDialog
          title={`Reset the password of ${user.name}?`}
          description="You get a link with which they choose a new one. The old one works until then."
          verb="Reset"
          onSubmit={() => update({ reset: true }).then(onInvited)}
          onClose={close}
        />
      )}
      {dialog === "delete" && (
        <FormDialog
          title={`Delete ${user.name}?`}
          description="Their sessions and tokens stop working, and their projects pass to the first admin."
          verb="Delete"
          isDestructive
          onSubmit={() => api.DELETE("/users/{user}", at({ user: user.id })).then(() => refresh("users"))}
          onClose={close}
        />
      )}
    </Row>
  );
}

export function Users({ user: self }: { user: User }) {
  const users = useQuery({
    queryKey: ["users"],
    queryFn: () => all((query) => api.GET("/users", { params: { query } }), "users"),
  });
  const [isAdding, setAdding] = useState(false);
  const [invited, setInvited] = useState<User>();
  const invite = async ({ text }: Fields) => {
    const user = await answer(api.POST("/users", { body: { name: text("name"), admin: text("role") === "admin" } }));
    await refresh("users");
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
      description="Each has projects of their own. Admins also manage users and read the audit log."
      action={add}
    >
      <Loaded query={users}>
        {(listed) => (
          <Rows>
            {listed.map((user) => (
              <UserRow key={user.id} user={user} isSelf={user.id === self.id} onInvited={setInvited} />
            ))}
          </Rows>
        )}
      </Loaded>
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
          description="It works once, and will not be shown again."
          onClose={() => setInvited(undefined)}
        >
          <CopyField label="Invitation link" value={invited.invite_url} />
        </Dialog>
      )}
    </Section>
  );
}
