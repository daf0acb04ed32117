// The Git tab: the project's repository, what there is to pull and to push, and the conflicts.
import { useMutation } from "@tanstack/react-query";
import { ArrowDown, ArrowUp, GitBranch, RefreshCw } from "lucide-react";
import { useState } from "react";
import { api, AS_EVENTS, at, resultOf } from "../../api/client";
import { refreshFiles, SHOWN_IN_PLACE, useRunningTask } from "../../api/queries";
import type { GitPull, GitStatus } from "../../api/types";
import { count, plain } from "../../format";
import { Time } from "../../ui/Bits";
import { Button } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { Steps, useProgress } from "../../ui/Progress";
import { Page, Row, Rows, Section } from "../../ui/Section";
import { Empty, ErrorNotice, Loaded, Notice } from "../../ui/States";
import { toast } from "../../ui/Toasts";
import { ChangeKind } from "../history/DiffView";
import { useFirst } from "../history/useFirst";
import { useRights } from "../role";
import { Conflicts } from "./Conflicts";
import { ConnectDialog, PushDialog } from "./GitDialogs";
import { useFetch, useGit } from "./queries";

const AT_A_TIME = 100;

interface Props {
  project: string;
  status: GitStatus;
}

function Incoming({ status: { behind, fetched_at } }: Props) {
  const { shown, more } = useFirst(behind, AT_A_TIME, "changes");
  const description = fetched_at ? (
    <>
      {behind.length > 0 ? `${count(behind.length, "change")} to pull` : "Nothing to pull"}, as of <Time at={fetched_at} />.
    </>
  ) : (
    "Redstone has not looked yet."
  );
  return (
    <Section title="New in the repository" description={description}>
      <Rows>
        {shown.map(({ commit, subject, author, created_at }) => (
          <Row key={commit} title={subject} detail={<>{author} · <Time at={created_at} /></>} />
        ))}
      </Rows>
      {more}
    </Section>
  );
}

function Outgoing({ status: { ahead, conflicts } }: Props) {
  const { shown, more } = useFirst(ahead, AT_A_TIME, "files");
  let description = ahead.length > 0 ? `${count(ahead.length, "changed file")} to push.` : "Nothing to push.";
  if (conflicts.length > 0) description = "They can be pushed once the conflicts are settled.";
  return (
    <Section title="Changed here" description={description}>
      {ahead.length > 0 && (
        <ul className="card px-4 py-2.5 font-mono text-xs leading-6">
          {shown.map(({ path, kind }) => (
            <li key={path} className="flex items-center gap-2 wrap-anywhere">
              <ChangeKind kind={kind} /> {path}
            </li>
          ))}
        </ul>
      )}
      {more}
    </Section>
  );
}

/** The buttons stand above all that they change, so none of them moves. */
function Exchange({ project, status }: Props) {
  const [fetching, progress, running] = [useFetch(project, status), useProgress(), useRunningTask(project)];
  const [{ isOwner }, [isPushing, setPushing]] = [useRights(project), useState(false)];
  const pull = useMutation({
    mutationFn: async () => {
      progress.reset();
      const call = api.POST("/projects/{project}/git/pull", { ...at({ project }), ...AS_EVENTS });
      const { changes, conflicts, warnings } = await resultOf<GitPull>(call, progress.report);
      await refreshFiles(project);
      const left = conflicts.length > 0 ? `, with ${count(conflicts.length, "conflict")}` : "";
      toast(`Pulled: ${count(changes.length, "file")} changed${left}.`, { isError: !!left });
      return warnings;
    },
    meta: SHOWN_IN_PLACE,
  });
  return (
    <>
      <div className="flex flex-wrap items-center gap-1.5">
        <Button look="strong" icon={ArrowDown} isBusy={pull.isPending} disabled={!!running} onClick={() => pull.mutate()}>
          Pull
        </Button>
        {isOwner && (
          <Button icon={ArrowUp} disabled={!!running || status.conflicts.length > 0} onClick={() => setPushing(true)}>
            Push…
          </Button>
        )}
        <Button look="quiet" icon={RefreshCw} isBusy={fetching.isFetching} onClick={() => fetching.refetch()}>
          Look for changes
        </Button>
      </div>
      {running && <Notice tone="info">You can pull and push when the agent has finished.</Notice>}
      {pull.isPending && <Steps steps={progress.steps} />}
      {!!pull.data?.length && <Notice tone="warn">{pull.data.map(plain).join("\n")}</Notice>}
      <ErrorNotice error={pull.error ?? fetching.error} />
      {isPushing && <PushDialog project={project} status={status} onClose={() => setPushing(false)} />}
    </>
  );
}

function Connected({ project, status, onChange }: Props & { onChange: () => void }) {
  const { canEdit, isOwner } = useRights(project);
  const disconnect = useMutation({
    mutationFn: async () => {
      const description = "Redstone forgets the repository, its token and any conflicts. No file changes, here or there.";
      if (!(await confirm({ title: "Disconnect the repository?", description, verb: "Disconnect" }))) return;
      await api.DELETE("/projects/{project}/git", at({ project }));
      await refreshFiles(project);
    },
  });
  const { url, branch, has_token, conflicts } = status;
  const token = isOwner ? ` · ${has_token ? "with a token" : "without a token"}` : "";
  return (
    <Page isWide>
      <Section
        title="Repository"
        description={`Pull brings its changes into this project, and History can undo that. ${isOwner ? "Push sends yours there." : "Only the project's owner can push."}`}
      >
        <ul className="card">
          <Row title={<code>{url}</code>} detail={`Branch ${branch}${token}`}>
            {isOwner && (
              <>
                <Button isSmall onClick={onChange}>
                  Change…
                </Button>
                <Button isSmall isBusy={disconnect.isPending} onClick={() => disconnect.mutate()}>
                  Disconnect
                </Button>
              </>
            )}
          </Row>
        </ul>
        {canEdit && <Exchange project={project} status={status} />}
      </Section>
      {conflicts.length > 0 && <Conflicts project={project} conflicts={conflicts} />}
      <Incoming project={project} status={status} />
      <Outgoing project={project} status={status} />
    </Page>
  );
}

export function Git({ project }: { project: string }) {
  const [query, [isConnecting, setConnecting]] = [useGit(project), useState(false)];
  const open = () => setConnecting(true);
  const connect = useRights(project).isOwner && <Button onClick={open}>Connect a repository</Button>;
  return (
    <Loaded query={query}>
      {(status) => (
        <>
          {status.connected ? (
            <Connected project={project} status={status} onChange={open} />
          ) : (
            <Empty icon={GitBranch} title="No repository" action={connect}>
              A git repository, as on GitHub or GitLab, holds a copy of the code that programmers can work on too.{" "}
              {connect ? "Connect one to exchange changes with them." : "The project's owner can connect one."}
            </Empty>
          )}
          {isConnecting && <ConnectDialog project={project} status={status} onClose={() => setConnecting(false)} />}
        </>
      )}
    </Loaded>
  );
}
