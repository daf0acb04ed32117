// Restarting a preview, which keeps its address, and stopping it, which does not.
import { EllipsisVertical, Power, RefreshCcwDot } from "lucide-react";
import { confirm } from "../../ui/Confirm";
import { Menu, MenuItem } from "../../ui/Menu";

/** A browser keeps a site's storage by its address. */
export const LOST_WITH_THE_ADDRESS =
  "Whatever the app kept only in the browser is then gone, such as a sign-in or a list that has no database behind it. Its code and what is under Data stay.";

export const mayStop = (name = "the preview"): Promise<boolean> =>
  confirm({
    title: `Stop ${name}?`,
    description: `It gets a new address when it starts again. ${LOST_WITH_THE_ADDRESS}`,
    verb: "Stop it",
  });

export function RunMenu({ canAct, onRestart, onStop }: { canAct: boolean; onRestart: () => void; onStop: () => void }) {
  return (
    <Menu label="Restart or stop" face={<EllipsisVertical />} width={280}>
      <MenuItem
        icon={RefreshCcwDot}
        disabled={!canAct}
        hint="Keeps its address and all that it saved"
        onClick={onRestart}
      >
        Restart the app
      </MenuItem>
      <MenuItem
        icon={Power}
        disabled={!canAct}
        hint="Its address stops working"
        onClick={async () => (await mayStop()) && onStop()}
      >
        Stop the preview…
      </MenuItem>
    </Menu>
  );
}
