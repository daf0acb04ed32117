// What stands in the app's place while it starts, is stopped or has failed.
import { ChevronRight, CircleAlert, Hourglass, ListChecks, Play, Power, RotateCw } from "lucide-react";
import { plain, readableOutput } from "../../format";
import { links } from "../../route";
import { Mark } from "../../ui/Bits";
import { Button, buttonClass } from "../../ui/Button";
import { Output } from "../../ui/Progress";
import { Empty } from "../../ui/States";
import { showReport } from "../Report";
import { useRights } from "../role";
import { FixButton } from "./ErrorTray";
import { OtherPreviews } from "./OtherPreviews";
import { remedyFor } from "./remedies";
import { isUp, type Failure, type usePreview } from "./usePreview";

/** An exit status before its explanation, and a setting's name, mean nothing to the reader. */
const NEEDLESS = /^.*? exited with status \d+, since | \(\w+\.\w+\)/g;

function Failed({ project, failure, onRetry }: { project: string; failure: Failure; onRetry: () => void }) {
  const { canEdit, isOwner } = useRights(project);
  const { title, advice, prompt, place } = remedyFor(failure.cause);
  const text = readableOutput(failure.message);
  const [reason, ...rest] = text.split("\n");
  const output = rest.join("\n").trim();
  const Icon = prompt ? CircleAlert : Hourglass;
  return (
    <div className="flex min-w-0 flex-1 overflow-y-auto">
      <div className="m-auto flex w-full max-w-xl flex-col items-center gap-4 p-6">
        <div role="alert" className="flex max-w-md flex-col items-center text-center">
          <div className="mb-4 grid size-11 place-items-center rounded-xl border bg-raised shadow-card">
            <Icon className={`size-5 ${prompt ? "text-bad" : "text-warn"}`} />
          </div>
          <h2 className="text-[15px] font-semibold">{title}</h2>
          <p className="mt-1 leading-relaxed wrap-anywhere text-soft">
            {advice ?? plain(reason.replace(NEEDLESS, "")).replace(/[:.]?$/, ".")}
          </p>
        </div>
        {place === "previews" && isOwner && <OtherPreviews project={project} onRoom={onRetry} />}
        <div className="flex flex-wrap justify-center gap-2">
          {prompt && <FixButton project={project} prompt={prompt} errors={[text.toWellFormed()]} />}
          {place === "data" && canEdit && (
            <a href={links.project(project, "data")} className={buttonClass("strong")}>
              Show the data
            </a>
          )}
          <Button icon={RotateCw} onClick={onRetry}>
            Try again
          </Button>
          {place === "set-up" && canEdit && (
            <Button icon={ListChecks} onClick={() => showReport(project)}>
              Check its set-up
            </Button>
          )}
        </div>
        {output && (
          <details open={!!prompt} className="group w-full">
            <summary className="mx-auto mb-1 flex h-7 w-fit list-none items-center gap-1 rounded-md text-xs text-soft hover:text-ink">
              Technical details <ChevronRight className="size-3.5 transition group-open:rotate-90" />
            </summary>
            <div className="rounded-lg bg-surface">
              <Output text={output} />
            </div>
          </details>
        )}
      </div>
    </div>
  );
}

export function Placeholder({ project, preview }: { project: string; preview: ReturnType<typeof usePreview> }) {
  const { failure, step, start, status, isStarting, isRestarting } = preview;
  if (isStarting || isUp(status.data)) {
    return (
      <output className="m-auto flex flex-col items-center p-6 text-center">
        <Mark className="mb-4 size-10 animate-pulse" />
        <span className="text-[15px] font-semibold">
          {isRestarting ? "Restarting the app" : "Starting the preview"}
        </span>
        <span className="mt-1 text-soft">{step ? `${plain(step)}…` : "This takes longest the first time."}</span>
      </output>
    );
  }
  if (failure) return <Failed project={project} failure={failure} onRetry={() => start.mutate("start")} />;
  const button = (
    <Button look="strong" icon={Play} onClick={() => start.mutate("start")}>
      Start the preview
    </Button>
  );
  return (
    <Empty icon={Power} title="The preview is stopped" action={button}>
      Start it to see the app as it changes.
    </Empty>
  );
}
