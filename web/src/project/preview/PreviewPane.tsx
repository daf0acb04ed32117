// The running app in a frame, under a browser's controls.
import { useMutation } from "@tanstack/react-query";
import { ExternalLink, Monitor, MousePointerClick, RotateCw, Smartphone, Tablet, X } from "lucide-react";
import { memo, useMemo, useState } from "react";
import { useFiles, useRunningTask } from "../../api/queries";
import { Button, IconButton } from "../../ui/Button";
import { fieldsOf } from "../../ui/forms";
import { BAR } from "../../ui/Split";
import { Loaded, Notice } from "../../ui/States";
import { DataNotices } from "../data/DataNotices";
import { RequestedReport, useIsReportShown } from "../Report";
import { useRights } from "../role";
import { ErrorTray } from "./ErrorTray";
import { pathOn } from "./messages";
import { Placeholder } from "./Placeholder";
import { remedyFor } from "./remedies";
import { RunMenu } from "./RunMenu";
import { useShowTrouble } from "./trouble";
import { useFrame } from "./useFrame";
import { usePointing } from "./usePointing";
import { addressOf, isUp, usePreview } from "./usePreview";

/**
 * Nothing here lets the app navigate the console, or open a window that could.
 * `allow-same-origin` leaves it its own origin, which is never the console's.
 */
const SANDBOX =
  "allow-scripts allow-same-origin allow-forms allow-modals allow-popups allow-downloads allow-pointer-lock";

const DEVICES = [
  ["Full width", Monitor, undefined],
  ["Tablet width", Tablet, 768],
  ["Phone width", Smartphone, 390],
] as const;

/** Changes when the files have, but not in the middle of a task, whose edits are not yet whole. */
function useVersion(project: string): string | undefined {
  const [files, running] = [useFiles(project).data, useRunningTask(project)];
  const [version, setVersion] = useState<string>();
  const now = useMemo(() => files?.map((file) => file.path + file.hash).join(), [files]);
  if (now !== version && (!running || version === undefined)) setVersion(now);
  return version;
}

export const PreviewPane = memo(function PreviewPane({ project, isShown }: { project: string; isShown: boolean }) {
  const [{ canEdit }, isReportShown] = [useRights(project), useIsReportShown(project)];
  const version = useVersion(project);
  const preview = usePreview(project, version);
  const origin = (isUp(preview.status.data) && !preview.isRestarting && preview.status.data?.origin) || "";
  const { element, page, path, errors, caveat, load, dismissErrors } = useFrame(project, origin, version);
  const pointing = usePointing(project, origin, element, isShown);
  const failed = preview.failure && (remedyFor(preview.failure.cause).prompt ? "crash" : "obstacle");
  useShowTrouble(project, failed ?? (page && errors.length > 0 ? "errors" : undefined));
  const [width, setWidth] = useState<number>();
  const [typed, setTyped] = useState<string>();
  const [dismissed, setDismissed] = useState<string>();
  const newTab = useMutation({
    mutationFn: async () => open(await addressOf(project, path), "_blank", "noopener,noreferrer"),
  });
  return (
    <>
      <div className={`${BAR} gap-0.5 px-1.5`}>
        <IconButton label="Reload" icon={RotateCw} disabled={!origin} onClick={() => load(path)} />
        <form
          className="mx-1 min-w-0 flex-1"
          onSubmit={(event) =>
            load(pathOn(origin, fieldsOf(event).text("path")), { onSettled: () => setTyped(undefined) })
          }
        >
          <label className="flex h-8 items-center gap-2.5 rounded-lg bg-wash px-3 outline-info has-focus:outline-2">
            <span
              className={`size-1.5 shrink-0 rounded-full ${origin ? "bg-good" : preview.isStarting ? "animate-pulse bg-warn" : "bg-edge"}`}
            />
            <span className="text-xs text-soft max-sm:hidden">Page</span>
            <input
              name="path"
              aria-label="Address"
              disabled={!origin}
              value={typed ?? path}
              onChange={(event) => setTyped(event.target.value)}
              onBlur={() => setTyped(undefined)}
              autoComplete="off"
              autoCapitalize="none"
              spellCheck={false}
              className="min-w-0 flex-1 font-mono text-xs outline-none max-sm:text-base"
            />
          </label>
        </form>
        {canEdit && (
          <IconButton
            label="Point at an element"
            icon={MousePointerClick}
            aria-pressed={pointing.isOn}
            disabled={!page || !pointing.isPossible}
            isBusy={pointing.isLocating}
            onClick={pointing.toggle}
          />
        )}
        {DEVICES.map(([label, icon, pixels]) => (
          <IconButton
            key={label}
            label={label}
            icon={icon}
            aria-pressed={width === pixels}
            onClick={() => setWidth(pixels)}
            className="max-md:hidden"
          />
        ))}
        <span className="mx-1 h-4 border-l max-md:hidden" />
        <IconButton label="Open in a new tab" icon={ExternalLink} disabled={!origin} onClick={() => newTab.mutate()} />
        {canEdit && (
          <RunMenu
            canAct={origin !== "" && !preview.stop.isPending}
            onRestart={() => preview.start.mutate("restart")}
            onStop={() => preview.stop.mutate()}
          />
        )}
      </div>
      <div className={`dots relative flex min-h-0 flex-1 ${page && width ? "md:p-4" : ""}`}>
        {pointing.isOn && (
          <output className="pointer-events-none absolute inset-x-3 bottom-3 mx-auto w-fit rounded-full bg-ink px-3.5 py-1.5 text-xs font-medium text-canvas shadow-float">
            Click what you want to ask about. <span className="opacity-70 max-md:hidden">Esc cancels.</span>
          </output>
        )}
        {page ? (
          <iframe
            key={page.loads}
            ref={element}
            title="Preview"
            src={page.src}
            sandbox={SANDBOX}
            referrerPolicy="no-referrer"
            style={{ maxWidth: width }}
            className={`mx-auto size-full bg-white scheme-light ${width ? "rounded-xl shadow-float ring ring-edge" : ""}`}
          />
        ) : (
          <Loaded query={preview.status}>{() => <Placeholder project={project} preview={preview} />}</Loaded>
        )}
      </div>
      {/* Under the app, so that their coming moves nothing in it. */}
      {isShown && !isReportShown && <DataNotices project={project} published={false} />}
      {page && caveat && caveat !== dismissed && (
        <div className="border-t p-1.5">
          <Notice
            tone="info"
            action={
              <>
                <Button isSmall onClick={() => newTab.mutate()}>
                  Open in a new tab
                </Button>
                <IconButton label="Dismiss" icon={X} onClick={() => setDismissed(caveat)} />
              </>
            }
          >
            {caveat}
          </Notice>
        </div>
      )}
      {page && <ErrorTray project={project} errors={errors} onDismiss={dismissErrors} />}
      <RequestedReport project={project} onChanged={() => preview.failure && preview.start.mutate("start")} />
    </>
  );
});
