// The places of a project's screen, who may go to each, and which one an address means.
import {
  AppWindow,
  CodeXml,
  Database,
  GitBranch,
  Globe,
  HistoryIcon,
  MessageSquare,
  Plug,
  SquareTerminal,
  type LucideIcon,
} from "lucide-react";

export interface Place {
  name: string;
  label: string;
  /** What it is for, where it is listed under More. */
  hint: string;
  Icon: LucideIcon;
  needs?: "canEdit" | "isOwner";
}

/** A phone's first place. A wider screen shows it beside whichever other is chosen. */
export const CHAT: Place = { name: "", label: "Chat", hint: "", Icon: MessageSquare };

const PLACES: Place[] = [
  { name: "preview", label: "Preview", hint: "", Icon: AppWindow },
  { name: "code", label: "Code", hint: "", Icon: CodeXml },
  { name: "data", label: "Data", hint: "", Icon: Database, needs: "canEdit" },
  { name: "history", label: "History", hint: "What changed, and the way back", Icon: HistoryIcon },
  { name: "published", label: "Published app", hint: "Its visits, releases and address", Icon: Globe, needs: "isOwner" },
  { name: "connections", label: "Connections", hint: "Other services, and secrets", Icon: Plug, needs: "isOwner" },
  { name: "logs", label: "Logs", hint: "What the app prints as it runs", Icon: SquareTerminal, needs: "canEdit" },
  { name: "git", label: "Git", hint: "Keep the code in a repository", Icon: GitBranch },
];

export const placesFor = (rights: { canEdit: boolean; isOwner: boolean }): Place[] =>
  PLACES.filter(({ needs }) => !needs || rights[needs]);

/** Bookmarks may name a place that has moved into another. */
export function placeMeant(tab: string, item: string): { tab: string; item: string } {
  if (tab === "secrets") return { tab: "connections", item };
  return tab === "published" && item === "logs" ? { tab: "logs", item: "published" } : { tab, item };
}
