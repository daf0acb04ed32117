// The settings screen and its sections.
import {
  Activity,
  Archive,
  ArrowLeft,
  CircleUser,
  Globe,
  KeyRound,
  Lock,
  NotebookPen,
  ScrollText,
  Sparkles,
  UsersRound,
} from "lucide-react";
import { TopBar } from "../account/TopBar";
import type { User } from "../api/types";
import { links, placeBeforeSettings } from "../route";
import { useTitle } from "../ui/Bits";
import { buttonClass } from "../ui/Button";
import { Empty } from "../ui/States";
import { Account } from "./Account";
import { Audit } from "./Audit";
import { Backups } from "./Backups";
import { Health } from "./Health";
import { HostedApps } from "./HostedApps";
import { Model } from "./Model";
import { TeamInstructions } from "./TeamInstructions";
import { Tokens } from "./Tokens";
import { Users } from "./Users";

const FOR_EVERYONE = [
  { name: "model", label: "Model", Icon: Sparkles, View: Model },
  { name: "instructions", label: "Instructions", Icon: NotebookPen, View: TeamInstructions },
  { name: "account", label: "Account", Icon: CircleUser, View: Account },
  { name: "tokens", label: "API tokens", Icon: KeyRound, View: Tokens },
];

const FOR_ADMINS = [
  { name: "users", label: "Users", Icon: UsersRound, View: Users },
  { name: "apps", label: "Published apps", Icon: Globe, View: HostedApps },
  { name: "audit", label: "Audit log", Icon: ScrollText, View: Audit },
  { name: "backups", label: "Backups", Icon: Archive, View: Backups },
  { name: "health", label: "Health", Icon: Activity, View: Health },
];

const LINK = `${buttonClass("quiet", "h-9 gap-2.5! px-3")} md:justify-start aria-[current=page]:bg-wash aria-[current=page]:text-ink`;

export function Settings({ user, section }: { user: User; section: string }) {
  useTitle("Settings");
  const forAdmins = FOR_ADMINS.find(({ name }) => name === section);
  const shown = forAdmins ?? FOR_EVERYONE.find(({ name }) => name === section) ?? FOR_EVERYONE[0];
  const linkTo = ({ name, label, Icon }: typeof shown) => (
    <a key={name} href={links.settings(name)} aria-current={name === shown.name && "page"} className={LINK}>
      <Icon className="max-md:hidden" /> {label}
    </a>
  );
  return (
    <div className="flex-1 overflow-y-auto [scrollbar-gutter:stable]">
      <TopBar title={<h1 className="px-2 font-medium">Settings</h1>} />
      <div className="mx-auto flex max-w-6xl flex-col gap-6 px-4 pb-16 md:flex-row md:gap-10 md:pt-10">
        <nav aria-label="Settings" className="flex shrink-0 gap-0.5 max-md:flex-wrap md:w-44 md:flex-col">
          <a href={placeBeforeSettings()} className={`${LINK} md:mb-3`}>
            <ArrowLeft /> Back
          </a>
          {FOR_EVERYONE.map(linkTo)}
          {user.admin && <p className="mt-5 mb-1 px-3 text-xs font-medium text-faint max-md:hidden">For admins</p>}
          {user.admin && FOR_ADMINS.map(linkTo)}
        </nav>
        <main className={`flex min-w-0 flex-1 flex-col gap-10 ${forAdmins ? "" : "max-w-3xl"}`}>
          {forAdmins && !user.admin ? (
            <Empty icon={Lock} title="This page is for admins">
              Your account is not an admin's, or is no longer one. An admin can change that.
            </Empty>
          ) : (
            <shown.View user={user} />
          )}
        </main>
      </div>
    </div>
  );
}
