// The files that an app has saved, a folder at a time, and the paths in its own tree that are kept.
import { useInfiniteQuery, useMutation } from "@tanstack/react-query";
import { CornerLeftUp, Download, File, Folder, FolderOpen, Pin, Trash2 } from "lucide-react";
import { answer, api } from "../../api/client";
import { refresh } from "../../api/queries";
import type { DataFile } from "../../api/types";
import { download } from "../../download";
import { relative, size } from "../../format";
import { Button, buttonClass, IconButton } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { Page, Row, Rows, Section } from "../../ui/Section";
import { Empty, Loaded } from "../../ui/States";
import { nameOf as nameOfFile } from "../files/paths";
import { useRights } from "../role";
import { about, dataKey, dataLink, nameOf, dataChanged, useDataStatus, type Whose } from "./queries";

const ROUTE = "/projects/{project}/data-files/{path}";

function Entry({ whose, file: { path, kind, size: bytes, modified_at } }: { whose: Whose; file: DataFile }) {
  const params = { path: { project: whose.project, path }, query: { published: whose.published } };
  const [name, isFolder] = [nameOfFile(path), kind === "folder"];
  const save = useMutation({
    mutationFn: async () => download(path, await answer(api.GET(ROUTE, { params, parseAs: "blob" }))),
  });
  const remove = useMutation({
    mutationFn: async () => {
      const description = `It is removed from ${nameOf(whose)}, and the app may need it. The data is saved as a snapshot first.`;
      if (!(await confirm({ title: `Delete ${path}?`, description, verb: "Delete" }))) return;
      await api.DELETE(ROUTE, { params });
      await dataChanged(whose);
    },
  });
  return (
    <Row
      lead={isFolder ? <Folder className="text-faint" /> : <File className="text-faint" />}
      title={
        isFolder ? (
          <a href={dataLink(whose, `files/${path}`)} className="block hover:underline">
            {name}
          </a>
        ) : (
          name
        )
      }
      detail={[kind === "file" && size(bytes), modified_at && `changed ${relative(modified_at)}`]
        .filter(Boolean)
        .join(" · ")}
    >
      {kind === "file" && (
        <IconButton label={`Download ${name}`} icon={Download} isBusy={save.isPending} onClick={() => save.mutate()} />
      )}
      <IconButton label={`Delete ${name}`} icon={Trash2} isBusy={remove.isPending} onClick={() => remove.mutate()} />
    </Row>
  );
}

function Kept(whose: Whose) {
  const { project } = whose;
  const { isOwner } = useRights(project);
  const paths = useDataStatus(whose).data?.kept_paths ?? [];
  const unkeep = useMutation({
    mutationFn: async (path: string) => {
      const description =
        "The app no longer sees what it has saved there, and loses what it saves from now on when it sleeps. The saved data returns if you keep the path again.";
      if (!(await confirm({ title: `Stop keeping ${path}?`, description, verb: "Stop keeping it" }))) return;
      await api.DELETE("/projects/{project}/data/kept", { params: { path: { project }, query: { path } } });
      await refresh("project", project);
    },
  });
  if (paths.length === 0) return null;
  return (
    <Section title="Kept paths" description="The app saves these among its own code, and Redstone makes them last.">
      <Rows>
        {paths.map((path) => (
          <Row key={path} lead={<Pin className="text-faint" />} title={<code>{path}</code>}>
            {isOwner && (
              <Button isSmall look="quiet" disabled={unkeep.isPending} onClick={() => unkeep.mutate(path)}>
                Stop keeping…
              </Button>
            )}
          </Row>
        ))}
      </Rows>
    </Section>
  );
}

export function DataFiles({ whose, folder }: { whose: Whose; folder: string }) {
  const files = useInfiniteQuery({
    queryKey: [...dataKey(whose), "files", folder],
    queryFn: ({ pageParam: page_token }) =>
      answer(api.GET("/projects/{project}/data-files", about(whose, { folder, page_token }))),
    initialPageParam: "",
    getNextPageParam: (last) => last.next_page_token || undefined,
    select: ({ pages }) => pages.flatMap((page) => page.files),
  });
  const up = folder && (
    <a href={dataLink(whose, `files/${folder.replace(/[^/]*$/, "")}`)} className={buttonClass("plain")}>
      <CornerLeftUp /> Up
    </a>
  );
  return (
    <Page>
      <Section
        title="Files"
        description={
          folder ? (
            <code className="wrap-anywhere">{folder}</code>
          ) : (
            "What the app has saved, such as uploads. Its code is under Code."
          )
        }
        action={up}
      >
        <Loaded query={files}>
          {(listed) => (
            <Rows empty={<Empty icon={FolderOpen} title={folder ? "This folder is empty" : "No files yet"} />}>
              {listed.map((file) => (
                <Entry key={file.path} whose={whose} file={file} />
              ))}
            </Rows>
          )}
        </Loaded>
        {files.hasNextPage && (
          <Button className="self-center" isBusy={files.isFetchingNextPage} onClick={() => files.fetchNextPage()}>
            Show more files
          </Button>
        )}
      </Section>
      {!folder && !whose.published && <Kept {...whose} />}
    </Page>
  );
}
