// The bar above every screen: the way home, and the account's menu.
import { useMutation } from "@tanstack/react-query";
import { Check, LogOut, Monitor, Moon, PencilLine, Settings, ShieldOff, Sun, WifiOff } from "lucide-react";
import type { ReactNode } from "react";
import { useIsReachable } from "../api/connection";
import { useServer, useSession } from "../api/queries";
import { unsavedFiles, useDrafts } from "../drafts";
import { capitalized } from "../format";
import { go, links, useRoute } from "../route";
import { BackupAlert } from "../settings/BackupAlert";
import { useStore } from "../store";
import { chooseTheme, theme } from "../theme";
import { Badge, Mark } from "../ui/Bits";
import { Menu, MenuItem, MenuRule } from "../ui/Menu";
import { ToastInBar } from "../ui/Toasts";
import { endSession } from "./session";
import { Spending } from "./Spending";

const THEMES = Object.entries({ system: Monitor, light: Sun, dark: Moon });

export function Avatar({ name }: { name: string }) {
  return (
    <span
      aria-hidden
      className="grid size-7 shrink-0 place-items-center rounded-full bg-ink text-xs font-semibold text-canvas uppercase"
    >
      {Array.from(name)[0]}
    </span>
  );
}

/** Leads back to edits that are out of sight. In their own project, the Code tab has a dot too. */
function Unsaved() {
  const [files, route] = [unsavedFiles(undefined, useDrafts()), useRoute()];
  const file = files.find(({ project }) => route.screen !== "project" || route.id !== project || route.tab !== "code");
  if (!file) return null;
  return (
    <a href={links.project(file.project, "code", file.path)} className="flex shrink-0 rounded-md">
      <Badge tone="warn">
        <PencilLine /> <span className="max-sm:sr-only">Unsaved edits</span>
      </Badge>
    </a>
  );
}

export function TopBar({ title, actions }: { title?: ReactNode; actions?: ReactNode }) {
  const [user, server, chosen] = [useSession().data, useServer(), useStore(theme)];
  const isReachable = useIsReachable();
  const signOut = useMutation({ mutationFn: endSession });
  return (
    <header className="sticky top-0 z-10 flex h-13 shrink-0 items-center gap-1 bg-canvas px-3 sm:gap-2 sm:px-4">
      <a
        href={links.home}
        aria-label="Redstone: all projects"
        className="flex shrink-0 items-center gap-2 rounded-md text-[15px] font-semibold tracking-tight"
      >
        <Mark />
        <span className={title ? "max-md:hidden" : ""}>Redstone</span>
      </a>
      {title && (
        <span aria-hidden className="ml-1 text-lg font-light text-edge max-sm:hidden">
          /
        </span>
      )}
      {title}
      <ToastInBar />
      <output className="flex empty:hidden">
        {!isReachable && (
          <Badge tone="bad">
            <WifiOff /> <span className="max-sm:sr-only">Reconnecting…</span>
          </Badge>
        )}
      </output>
      {server.data?.isolated === false && (
        <Badge tone="warn">
          <ShieldOff /> <span className="max-sm:sr-only">No sandbox</span>
        </Badge>
      )}
      {user?.admin && <BackupAlert />}
      <Unsaved />
      {actions}
      <Menu label="Account" className="ml-1 shrink-0 rounded-full" face={<Avatar name={user?.name ?? ""} />}>
        <p className="px-2.5 py-1.5 text-xs wrap-anywhere text-faint">Signed in as {user?.name}</p>
        <Spending />
        <MenuItem icon={Settings} onClick={() => go(links.settings("model"))}>
          Settings
        </MenuItem>
        <MenuRule />
        {THEMES.map(([name, icon]) => (
          <MenuItem key={name} icon={icon} onClick={() => chooseTheme(name)}>
            {capitalized(name)} theme
            {name === chosen && <Check aria-label="chosen" className="ml-auto" />}
          </MenuItem>
        ))}
        <MenuRule />
        <MenuItem icon={LogOut} onClick={() => signOut.mutate()}>
          Sign out
        </MenuItem>
      </Menu>
    </header>
  );
}
