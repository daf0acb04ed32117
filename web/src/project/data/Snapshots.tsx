// Earlier states of an app's data, and the other ways to handle it as a whole.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Camera, Download, Eraser, HistoryIcon, Trash2, Upload } from "lucide-react";
import { useState } from "react";
import { answer, api, rawBody } from "../../api/client";
import { POLL_MS, useTasks } from "../../api/queries";
import type { DataSnapshot } from "../../api/types";
import { download } from "../../download";
import { dateAndTime, plain, size } from "../../format";
import { Button, IconButton } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";
import { Page, Row, Rows, Section } from "../../ui/Section";
import { Empty, Loaded } from "../../ui/States";
import { toast } from "../../ui/Toasts";
import { useRights } from "../role";
import { about, dataChanged, dataSnapshotsOf, nameOf, refreshData, sending, type Whose } from "./queries";
import { SAVED_FIRST, useRestoreData } from "./useRestoreData";

const REASONS = new Map([
  ["requested", "Taken on request"],
  ["daily", "Daily snapshot"],
  ["before_task", "Before a task"],
  ["before_edits", "Before another tool's edits"],
  ["before_delete", "Before a file was deleted"],
  ["before_restore", "Before a restore"],
  ["before_reset", "Before a reset"],
  ["before_import", "Before an import"],
  ["before_release", "Before a change of release"],
]);

function Entry({ whose, snapshot }: { whose: Whose; snapshot: DataSnapshot }) {
  const { project, published } = whose;
  const [restore, when] = [useRestoreData(whose), dateAndTime(snapshot.created_at)];
  const { isOwner } = useRights(project);
  const prompt = useTasks(project).data?.find(({ id }) => id === snapshot.task)?.prompt;
  const remove = useMutation({
    mutationFn: async () => {
      const description = "You can then no longer go back to it. The present data stays as it is.";
      if (!(await confirm({ title: `Delete the snapshot of ${when}?`, description, verb: "Delete" }))) return;
      const params = { path: { project, snapshot: snapshot.id }, query: { published } };
      await api.DELETE("/projects/{project}/data/snapshots/{snapshot}", { params });
      await refreshData(whose);
    },
  });
  return (
    <Row
      title={
        <span className="line-clamp-2">
          {prompt ? `Before “${prompt}”` : (REASONS.get(snapshot.reason) ?? "Snapshot")}
        </span>
      }
      detail={`${when} · ${snapshot.bytes > 0 ? size(snapshot.bytes) : "empty"}`}
    >
      <Button isSmall isBusy={restore.isPending} onClick={() => restore.mutate(snapshot)}>
        Restore…
      </Button>
      {isOwner && (
        <IconButton label="Delete the snapshot" icon={Trash2} isBusy={remove.isPending} onClick={() => remove.mutate()} />
      )}
    </Row>
  );
}

function Whole({ whose, projectName }: { whose: Whose; projectName: string }) {
  const [dialog, setDialog] = useState<"import" | "reset">();
  const close = () => setDialog(undefined);
  const save = useMutation({
    mutationFn: async () => {
      const archive = await answer(api.GET("/projects/{project}/data/export", { ...about(whose), parseAs: "blob" }));
      download(`${projectName.replaceAll("/", "-")}${whose.published ? "-published" : ""}-data.tar`, archive);
    },
  });
  const load = async ({ file }: Fields) => {
    const archive = file("archive");
    if (!archive) throw new Error("Choose a file to import.");
    const { warnings } = await answer(
      api.POST("/projects/{project}/data/import", { ...about(whose), ...rawBody(archive) }),
    );
    if (warnings.length > 0) toast(["Imported, with warnings:", ...warnings.map(plain)].join("\n• "), { isError: true });
    else toast("The data is imported.");
    await dataChanged(whose);
  };
  const reset = async () => {
    await api.POST("/projects/{project}/data/reset", sending(whose));
    toast("The data is reset.");
    await dataChanged(whose);
  };
  return (
    <Section title="All of the data" description="The files and the database go together.">
      <Rows>
        <Row title="Export" detail="Download it as one archive.">
          <Button isSmall icon={Download} isBusy={save.isPending} onClick={() => save.mutate()}>
            Export data
          </Button>
        </Row>
        <Row title="Import" detail="Replace it with an export or with a database from elsewhere.">
          <Button isSmall icon={Upload} onClick={() => setDialog("import")}>
            Import…
          </Button>
        </Row>
        <Row title="Reset" detail="Start again with no data.">
          <Button isSmall icon={Eraser} onClick={() => setDialog("reset")}>
            Reset…
          </Button>
        </Row>
      </Rows>
      {dialog === "import" && (
        <FormDialog
          title={`Replace ${nameOf(whose)}`}
          description={`Choose an export from Redstone, a SQLite file, or a plain SQL dump of PostgreSQL. ${SAVED_FIRST}`}
          verb="Import"
          isDestructive
          onSubmit={load}
          onClose={close}
        >
          <input name="archive" type="file" required aria-label="File" className="file-field" />
        </FormDialog>
      )}
      {dialog === "reset" && (
        <FormDialog
          title={`Reset ${nameOf(whose)}?`}
          description={`Every row and every saved file is removed. ${SAVED_FIRST}`}
          verb="Reset"
          isDestructive
          onSubmit={reset}
          onClose={close}
        />
      )}
    </Section>
  );
}

export function Snapshots({ whose, projectName }: { whose: Whose; projectName: string }) {
  const snapshots = useQuery({ ...dataSnapshotsOf(whose), refetchInterval: POLL_MS });
  const take = useMutation({
    mutationFn: () => api.POST("/projects/{project}/data/snapshots", sending(whose)),
    onSuccess: () => refreshData(whose),
  });
  const button = (
    <Button icon={Camera} isBusy={take.isPending} onClick={() => take.mutate()}>
      Take a snapshot
    </Button>
  );
  return (
    <Page>
      <Section
        title="Snapshots"
        description={`Copies of the data to go back to. One is taken daily, and before each ${whose.published ? "release" : "task"}.`}
        action={button}
      >
        <Loaded query={snapshots}>
          {(listed) => (
            <Rows empty={<Empty icon={HistoryIcon} title="No snapshots yet" />}>
              {listed.map((snapshot) => (
                <Entry key={snapshot.id} whose={whose} snapshot={snapshot} />
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
      <Whole whose={whose} projectName={projectName} />
    </Page>
  );
}
