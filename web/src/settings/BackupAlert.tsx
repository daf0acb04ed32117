// Tells an admin, on every screen, that the scheduled backups need attention.
import { TriangleAlert } from "lucide-react";
import { POLL_MS } from "../api/queries";
import { links } from "../route";
import { Badge } from "../ui/Bits";
import { useBackups } from "./adminQueries";

const LABELS: Record<string, string | undefined> = {
  failed: "Backup failed",
  old: "Backup overdue",
  incomplete: "Backup incomplete",
};

export function BackupAlert() {
  const label = LABELS[useBackups(12 * POLL_MS).data?.state ?? ""];
  if (!label) return null;
  return (
    <a href={links.settings("backups")} className="flex shrink-0 rounded-md">
      <Badge tone="warn">
        <TriangleAlert /> <span className="max-sm:sr-only">{label}</span>
      </Badge>
    </a>
  );
}
