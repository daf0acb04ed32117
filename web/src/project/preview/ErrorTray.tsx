// The errors that the app threw in the browser, and the button that hands them to the agent.
import { ChevronRight, Wrench, X } from "lucide-react";
import { useRunningTask } from "../../api/queries";
import { count, readableOutput } from "../../format";
import { withoutCommands } from "../../plain";
import { Button, IconButton } from "../../ui/Button";
import { useRights } from "../role";
import { useStartTask } from "../useStartTask";

const MOST_CHARACTERS = 3000;

/** The model gets the first 4,000 bytes of an error, and a program says what went wrong at the end of its output. */
export function endOf(output: string): string {
  const text = readableOutput(output);
  return (text.length > MOST_CHARACTERS ? text.slice(-MOST_CHARACTERS).replace(/^\S*\s/, "") : text).toWellFormed();
}

interface FixProps {
  project: string;
  prompt: string;
  errors: string[];
  onStart?: () => void;
}

/** The errors go in a field of their own. In the prompt, they would speak with the user's voice. */
export function FixButton({ project, prompt, errors, onStart }: FixProps) {
  const [start, running] = [useStartTask(project), useRunningTask(project)];
  if (!useRights(project).canEdit) return null;
  return (
    <Button
      look="primary"
      icon={Wrench}
      disabled={!!running}
      isBusy={start.isPending}
      title={running && "Wait until the agent is done"}
      onClick={() => start.mutate({ prompt, browser_errors: errors }, { onSuccess: onStart })}
    >
      Fix this
    </Button>
  );
}

export function ErrorTray({
  project,
  errors,
  onDismiss,
}: {
  project: string;
  errors: string[];
  onDismiss: () => void;
}) {
  if (errors.length === 0) return null;
  return (
    <section aria-label="Errors in the app" className="shrink-0 animate-rise border-t border-bad/30 bg-bad/5">
      <div className="flex items-center gap-1.5 py-2 pr-2 pl-4">
        <h2 role="alert" className="flex-1 font-medium text-bad">
          The app ran into {errors.length === 1 ? "an error" : count(errors.length, "error")}
        </h2>
        <FixButton project={project} prompt="Fix the errors that the app runs into in the browser." errors={errors} />
        <IconButton label="Dismiss the errors" icon={X} onClick={onDismiss} />
      </div>
      <div className="max-h-48 overflow-y-auto px-3 pb-2.5 font-mono text-xs leading-5 wrap-anywhere">
        {errors.map((error) => {
          const [first, ...rest] = error.split("\n");
          return (
            <details key={error} className="group">
              <summary className="flex gap-1.5 py-0.5">
                <ChevronRight className="mt-0.75 size-3.5 text-faint transition group-open:rotate-90" />{" "}
                {withoutCommands(first)}
              </summary>
              <pre className="pl-5 whitespace-pre-wrap text-soft">{rest.join("\n")}</pre>
            </details>
          );
        })}
      </div>
    </section>
  );
}
