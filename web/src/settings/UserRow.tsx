// One user in the admin's list, with all that an admin can do to them.
import { useMutation } from "@tanstack/react-query";
import { Ban, CircleStop, Ellipsis, Gauge, KeyRound, Link, Link2Off, Shield, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Avatar } from "../account/TopBar";
import { answer, api, at } from "../api/client";
import { refresh } from "../api/queries";
import type { BodyOf, User } from "../api/types";
import { relative } from "../format";
import { Badge } from "../ui/Bits";
import { confirm } from "../ui/Confirm";
import { Dialog } from "../ui/Dialog";
import { Menu, MenuItem, MenuRule } from "../ui/Menu";
import { toast } from "../ui/Toasts";
import { QuotaDialog } from "./QuotaDialog";
import { TokenList } from "./Tokens";

interface Change {
  title: string;
  description: string;
  verb: string;
  body: BodyOf<"UpdateUser">;
}

const isInvited = (user: User) => !user.has_password && !user.sign_on;

function changesTo(user: User) {
  const { name } = user;
  return {
    promote: {
      title: `Make ${name} an admin?`,
      description: "Admins manage users and the model, can take down any app, and can download a backup of every project.",
      verb: "Make an admin",
      body: { admin: true },
    },
    demote: {
      title: `Make ${name} a member?`,
      description: "The tokens, invitations and reset links that they made for other users stop working for good.",
      verb: "Make a member",
      body: { admin: false },
    },
    disable: {
      title: `Disable ${name}?`,
      description:
        "They are signed out, and their tasks and previews stop. Their published apps, tokens and preview links do not work until you enable them again. Their projects are kept.",
      verb: "Disable",
      body: { disabled: true },
    },
    enable: {
      title: `Enable ${name}?`,
      description: "They can sign in again, and their published apps, tokens and preview links work again.",
      verb: "Enable",
      body: { disabled: false },
    },
    stopWork: {
      title: `Stop the tasks and previews of ${name}?`,
      description: "Tasks keep the edits that they have made. Each preview gets a new address when it is next started.",
      verb: "Stop them",
      body: { stop_work: true },
    },
    reset: {
      title: isInvited(user) ? `Invite ${name} again?` : `Reset the password of ${name}?`,
      description: [
        "You get a link with which they choose a password. Any earlier link stops working.",
        user.has_password && "Their present password works until they use it.",
        user.sign_on && "Using it unlinks their account from single sign-on.",
      ]
        .filter(Boolean)
        .join(" "),
      verb: "Create the link",
      body: { reset: true },
    },
    cancelLink: {
      title: `Cancel the link of ${name}?`,
      description: "It stops working. You can create another at any time.",
      verb: "Cancel the link",
      body: { cancel_link: true },
    },
  } satisfies Record<string, Change>;
}

async function remove({ id, name }: User) {
  const { consequences } = await answer(api.GET("/users/{user}/deletion", at({ user: id })));
  const details = (
    <ul className="flex list-disc flex-col gap-2 pl-5 leading-relaxed wrap-anywhere marker:text-faint">
      {consequences.map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  );
  if (!(await confirm({ title: `Delete ${name}?`, description: "This cannot be undone.", details, verb: "Delete" }))) return;
  await api.DELETE("/users/{user}", at({ user: id }));
  await Promise.all([refresh("admin", "users"), refresh("projects")]);
  void refresh("admin", "usage");
  toast(`Deleted ${name}.`);
}

function detailOf(user: User): string {
  const link = isInvited(user) ? "Invitation" : "Reset link";
  const pending = user.link_expires_at && `${link} not used yet, expires ${relative(user.link_expires_at)}`;
  const lapsed = isInvited(user) && !user.disabled && "Needs a new invitation";
  return [user.email, `Added ${relative(user.created_at)}`, pending || lapsed].filter(Boolean).join(" · ");
}

interface Props {
  user: User;
  isSelf: boolean;
  onInvited: (user: User) => void;
  /** What they use. */
  children: ReactNode;
}

export function UserRow({ user, isSelf, onInvited, children }: Props) {
  const [dialog, setDialog] = useState<"quotas" | "tokens">();
  const close = () => setDialog(undefined);
  const update = (body: BodyOf<"UpdateUser">) =>
    answer(api.PATCH("/users/{user}", { ...at({ user: user.id }), body })).finally(() => refresh("admin", "users"));
  const change = useMutation({
    mutationFn: async ({ body, ...question }: Change) => {
      if (!(await confirm(question))) return;
      const changed = await update(body);
      if (changed.invite_url) onInvited(changed);
      void refresh("admin", "usage");
    },
  });
  const deletion = useMutation({ mutationFn: () => remove(user) });
  const changes = changesTo(user);
  const item = (icon: typeof Ban, label: string, wanted: Change) => (
    <MenuItem icon={icon} onClick={() => change.mutate(wanted)}>
      {label}
    </MenuItem>
  );
  return (
    <li className="grid grid-cols-[auto_minmax(0,1fr)_auto] items-start gap-x-3 gap-y-2.5 px-4 py-3">
      <Avatar name={user.name} />
      <div>
        <div className="flex flex-wrap items-center gap-1.5">
          <span className="mr-1 min-w-0 font-medium wrap-anywhere">{user.name}</span>
          {isSelf && <Badge>You</Badge>}
          {user.admin && <Badge tone="warn">{user.first_admin ? "First admin" : "Admin"}</Badge>}
          {user.sign_on && <Badge>Single sign-on</Badge>}
          {user.disabled ? <Badge tone="bad">Disabled</Badge> : isInvited(user) && <Badge>Invited</Badge>}
          {user.link_expires_at && !isInvited(user) && <Badge tone="warn">Reset pending</Badge>}
        </div>
        <p className="mt-0.5 text-xs wrap-anywhere text-faint">{detailOf(user)}</p>
      </div>
      <div>
        <Menu label={`Actions for ${user.name}`} face={<Ellipsis />} width={240}>
          <MenuItem icon={Gauge} onClick={() => setDialog("quotas")}>
            Quotas…
          </MenuItem>
          <MenuItem icon={KeyRound} onClick={() => setDialog("tokens")}>
            Tokens…
          </MenuItem>
          {!isSelf && !user.disabled && item(Link, isInvited(user) ? "Invite again…" : "Reset the password…", changes.reset)}
          {user.link_expires_at && item(Link2Off, "Cancel the link…", changes.cancelLink)}
          {!user.disabled && item(CircleStop, "Stop tasks and previews…", changes.stopWork)}
          {!isSelf && !user.first_admin && (
            <>
              <MenuRule />
              {user.admin ? item(Shield, "Make a member…", changes.demote) : item(Shield, "Make an admin…", changes.promote)}
              {user.disabled ? item(Ban, "Enable…", changes.enable) : item(Ban, "Disable…", changes.disable)}
              <MenuItem icon={Trash2} isDestructive onClick={() => deletion.mutate()}>
                Delete…
              </MenuItem>
            </>
          )}
        </Menu>
        {dialog === "quotas" && <QuotaDialog user={user} update={update} onClose={close} />}
        {dialog === "tokens" && (
          <Dialog
            title={`Tokens of ${user.name}`}
            description="Each lets a script or another tool act as them."
            isRoomy
            onClose={close}
          >
            <TokenList user={user.id} whenEmpty="They have made none." />
          </Dialog>
        )}
      </div>
      <div className="col-span-full sm:col-span-2 sm:col-start-2">{children}</div>
    </li>
  );
}
