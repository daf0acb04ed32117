// A project's box for the next message, with what sets the scene for it.
import { useMutation } from "@tanstack/react-query";
import { Eraser, Square } from "lucide-react";
import { api, at } from "../../api/client";
import { refresh, useRunningTask } from "../../api/queries";
import { promptKey } from "../../drafts";
import { Composer } from "../../prompt/Composer";
import { changeExtras, useExtras } from "../../prompt/extras";
import { ModelLink } from "../../prompt/ModelStatus";
import { useMode, type Mode } from "../../prompt/modes";
import { Button } from "../../ui/Button";
import { useStartTask } from "../useStartTask";
import { Instructions } from "./Instructions";

const PLACEHOLDERS: Record<Mode, string> = {
  build: "Ask for a change…",
  plan: "Describe a change, to get a plan first…",
  ask: "Ask about the app. Nothing will change…",
};

function Stop({ project, task }: { project: string; task: string }) {
  const stop = useMutation({
    mutationFn: () => api.POST("/tasks/{task}/cancel", at({ task })),
    onSettled: () => refresh("project", project, "tasks"),
  });
  return (
    <Button
      look="strong"
      icon={Square}
      isBusy={stop.isPending}
      onClick={() => stop.mutate()}
      className="px-2.5! [&>svg]:size-3 [&>svg]:fill-current"
    >
      Stop
    </Button>
  );
}

export function PromptBox({ project, hasTasks }: { project: string; hasTasks: boolean }) {
  const draftKey = promptKey(project);
  const [running, start] = [useRunningTask(project), useStartTask(project, draftKey)];
  const [mode, startsAfresh] = [useMode(draftKey), useExtras(draftKey).new_conversation ?? false];
  let placeholder = running ? "Write the next change. It waits for this one…" : PLACEHOLDERS[mode];
  if (running?.question) placeholder = "Answer the question above. A message here waits…";
  if (startsAfresh) placeholder = "The agent will forget the earlier messages…";
  return (
    <div className="flex flex-col gap-1">
      <Composer
        draftKey={draftKey}
        label="Ask for a change"
        placeholder={placeholder}
        modes={["build", "plan", "ask"]}
        isBusy={start.isPending}
        onSend={start.mutate}
        stop={running && <Stop project={project} task={running.id} />}
      />
      <div className="flex items-center">
        <ModelLink />
        <span className="flex-1" />
        <Instructions project={project} />
        {hasTasks && (
          <Button
            isSmall
            look="quiet"
            icon={Eraser}
            title="With the next message, the agent forgets the earlier ones. The app stays as it is"
            aria-pressed={startsAfresh}
            onClick={() => changeExtras(draftKey, { new_conversation: !startsAfresh })}
          >
            Start afresh
          </Button>
        )}
      </div>
    </div>
  );
}
