// The button that says whether all is published, and the dialog in which a release is made.
import { useMutation } from "@tanstack/react-query";
import { Check as Tick, Globe } from "lucide-react";
import { useEffect, useState } from "react";
import { api, AS_EVENTS, at, resultOf } from "../../api/client";
import { hasCode } from "../../api/errors";
import { SHOWN_IN_PLACE, useRunningTask } from "../../api/queries";
import type { App, BodyOf, Published } from "../../api/types";
import { useUnsavedFiles } from "../../drafts";
import { count, explain, plain } from "../../format";
import { links } from "../../route";
import { createStore, useStore } from "../../store";
import { Button, buttonClass, Spinner } from "../../ui/Button";
import { Check } from "../../ui/Choices";
import { Below, Dialog } from "../../ui/Dialog";
import { fieldsOf, type Fields } from "../../ui/forms";
import { Output, Steps, useProgress } from "../../ui/Progress";
import { Notice } from "../../ui/States";
import { endOf, FixButton } from "../preview/ErrorTray";
import { Address } from "./Address";
import { NameAndAccess, nameAndAccessIn } from "./AppFields";
import { isPublished, refreshApp, useApp, useReleaseDiff } from "./queries";

const isOpen = createStore(false);
const close = () => isOpen.set(false);
addEventListener("hashchange", close);

export const openPublishDialog = (): void => isOpen.set(true);

/** No change to the code would cure these. */
const REFUSALS = [
  "ALREADY_EXISTS",
  "INVALID_ARGUMENT",
  "CONFLICT",
  "PERMISSION_DENIED",
  "UNAVAILABLE",
  "UNAUTHENTICATED",
];

function usePublish(project: string) {
  const progress = useProgress();
  const [tried, setTried] = useState<BodyOf<"Publish">>();
  const publish = useMutation({
    mutationFn: (body: BodyOf<"Publish">) =>
      resultOf<Published>(
        api.POST("/projects/{project}/releases", { ...at({ project }), body, ...AS_EVENTS }),
        progress.report,
      ),
    onMutate: (body) => {
      setTried(body);
      progress.reset();
    },
    onError: openPublishDialog,
    onSettled: () => refreshApp(project),
    meta: SHOWN_IN_PLACE,
  });
  // A failure is news only until its dialog is closed.
  const { isError, reset } = publish;
  useEffect(() => isOpen.subscribe(() => isError && !isOpen.get() && reset()), [isError, reset]);
  return { publish, progress, tried };
}

function Changes({ project }: { project: string }) {
  const changes = useReleaseDiff(project).data?.changes;
  return (
    <p className="rounded-lg bg-wash px-3 py-2">
      {changes ? count(changes.length, "file") : "Some files"} changed since the live release.{" "}
      <a
        href={links.project(project, "published", "releases/changes")}
        onClick={close}
        className="font-medium underline underline-offset-2"
      >
        Review
      </a>
    </p>
  );
}

function Failure({ project, error, output }: { project: string; error: Error; output: string }) {
  const [first, ...rest] = explain(error).split("\n");
  const printed = rest.join("\n").trim() || output.trim();
  const isRefusal = REFUSALS.some((code) => hasCode(error, code));
  const fix = (
    <FixButton
      project={project}
      prompt="The app cannot be published, because its production build, migrations or server fail. Fix it."
      errors={[first, endOf(rest.join("\n"))].filter(Boolean)}
      onStart={close}
    />
  );
  return (
    <>
      <Notice tone="bad" action={!isRefusal && fix}>
        {first}
      </Notice>
      {printed && <Output text={printed} />}
    </>
  );
}

function PublishForm({
  project,
  app,
  publish,
  progress,
  tried,
}: { project: string; app: App } & ReturnType<typeof usePublish>) {
  const [unsaved, running] = [useUnsavedFiles(project), useRunningTask(project)];
  const isLive = isPublished(app);
  const bodyOf = (fields: Fields) =>
    isLive
      ? {}
      : { ...nameAndAccessIn(fields), copy_data: fields.isChecked("data"), copy_secrets: fields.isChecked("secrets") };
  return (
    <form className="flex flex-col gap-4" onSubmit={(event) => publish.mutate(bodyOf(fieldsOf(event)))}>
      <fieldset disabled={publish.isPending} className="flex min-w-0 flex-col gap-4 disabled:opacity-60">
        {isLive ? (
          <Address url={app.url} />
        ) : (
          <NameAndAccess name={tried?.name ?? app.name} access={tried?.access ?? app.access} domain={app.domain} />
        )}
        {!app.was_published && (
          <>
            <Check
              name="data"
              defaultChecked={tried?.copy_data}
              label="Start with a copy of the preview's data"
              hint="Otherwise it starts empty. From then on, the two are separate."
            />
            <Check
              name="secrets"
              defaultChecked={tried?.copy_secrets}
              label="Copy the preview's secrets"
              hint="Keys and passwords that the app needs. You can also set others under Connections."
            />
          </>
        )}
        {isLive && app.has_changes && <Changes project={project} />}
        {running && (
          <Notice tone="warn">
            A task is still changing the app. Wait for it, or you may publish half of its work.
          </Notice>
        )}
        {unsaved.length > 0 && (
          <Notice tone="warn">
            Your edits to {count(unsaved.length, "file")} are not saved, so they are left out.
          </Notice>
        )}
      </fieldset>
      <div className="flex justify-end gap-2">
        {isLive && !publish.isPending ? (
          <a href={links.project(project, "published")} onClick={close} className={buttonClass("plain")}>
            Manage the app
          </a>
        ) : (
          <Button onClick={close}>{publish.isPending ? "Hide" : "Cancel"}</Button>
        )}
        <Button type="submit" look={isLive && !app.has_changes ? "plain" : "primary"} isBusy={publish.isPending}>
          {!isLive ? "Publish" : app.has_changes ? "Publish changes" : "Publish again"}
        </Button>
      </div>
      {(publish.isPending || publish.error) && (
        <Below key={publish.status}>
          {publish.isPending && <Steps steps={progress.steps.slice(-1)} />}
          {publish.error && <Failure project={project} error={publish.error} output={progress.output} />}
        </Below>
      )}
    </form>
  );
}

function wordsFor(app: App) {
  if (!isPublished(app)) {
    return {
      title: "Publish the app",
      description: "It gets a fixed address. Later edits reach it only when you publish again.",
    };
  }
  return app.has_changes
    ? {
        title: "Publish your changes",
        description: "The app keeps its data. If the new release does not work, the present one stays live.",
      }
    : { title: "The app is up to date", description: "Every change is published." };
}

export function PublishButton({ project }: { project: string }) {
  const [app, isShown, { publish, progress, tried }] = [useApp(project).data, useStore(isOpen), usePublish(project)];
  const isLive = !!app && isPublished(app);
  const [isCurrent, hasChanges] = [isLive && !app.has_changes, isLive && app.has_changes];
  const label = publish.isPending
    ? "Publishing…"
    : isCurrent
      ? "Published"
      : hasChanges
        ? "Publish changes"
        : "Publish";
  const done = () => {
    close();
    publish.reset();
  };
  return (
    <>
      <Button
        look={isCurrent ? "plain" : "primary"}
        aria-label={label}
        disabled={!app}
        // One width for all its labels, so that its neighbour stays where it is.
        className="w-21 px-0! sm:w-38 max-sm:[&>svg]:hidden"
        onClick={openPublishDialog}
      >
        {publish.isPending ? <Spinner /> : isCurrent ? <Tick className="text-good" /> : <Globe />}
        <span className="max-sm:hidden">{label}</span>
        <span className="sm:hidden">{label.split(" ")[0]}</span>
      </Button>
      {publish.data && (
        <Dialog title="Your app is live" onClose={done}>
          <Address url={publish.data.url} />
          {publish.data.notices.map((notice) => (
            <Notice key={notice} tone="info">
              {plain(notice)}
            </Notice>
          ))}
          <Button className="self-end" onClick={done}>
            Done
          </Button>
        </Dialog>
      )}
      {isShown && app && !publish.data && (
        <Dialog {...wordsFor(app)} onClose={close}>
          <PublishForm project={project} app={app} publish={publish} progress={progress} tried={tried} />
        </Dialog>
      )}
    </>
  );
}
