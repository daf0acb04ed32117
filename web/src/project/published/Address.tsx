// A published app's address, to copy or to open.
import { ExternalLink } from "lucide-react";
import { isLocal } from "../../route";
import { CopyField } from "../../ui/Bits";
import { buttonClass } from "../../ui/Button";

export function Address({ url }: { url: string }) {
  return (
    <div className="flex flex-col gap-1.5">
      <div className="flex items-center gap-2 *:first:min-w-0 *:first:flex-1">
        <CopyField label="The app's address" value={url} />
        <a href={url} target="_blank" rel="noreferrer" className={buttonClass("strong")}>
          <ExternalLink /> Open
        </a>
      </div>
      {isLocal(url) && (
        <p className="text-xs text-faint">
          This address works only on the computer that runs Redstone. To share it, an admin gives Redstone a domain.
        </p>
      )}
    </div>
  );
}
