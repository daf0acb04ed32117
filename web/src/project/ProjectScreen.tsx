// One project: the conversation beside the preview, the code and the rest. A phone shows one at a time.
import { ChevronDown, Eye, FolderX, Pencil } from "lucide-react";
import { lazy, Suspense, useEffect } from "react";
import { TopBar } from "../account/TopBar";
import { hasCode } from "../api/errors";
import { useRunningTask } from "../api/queries";
import type { ProjectDetails } from "../api/types";
import { forgetUnsavedFiles, useUnsavedFiles } from "../drafts";
import { count } from "../format";
import { links } from "../route";
import { Badge, useTitle } from "../ui/Bits";
import { Boundary } from "../ui/Boundary";
import { Button, buttonClass } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { Empty, Loaded, Loading } from "../ui/States";
import { ToastStrip } from "../ui/Toasts";
import { UnsavedFiles } from "../ui/UnsavedFiles";
import { useIsPhone } from "../useWidth";
import { Connections } from "./connections/Connections";
import { Requests } from "./connections/Requests";
import { Conversation } from "./conversation/Conversation";
import { Data } from "./data/Data";
import { useSaveKey } from "./files/useSaveKey";
import { History } from "./history/History";
import { Logs } from "./Logs";
import { useTogether } from "./members/useTogether";
import { PhoneBar, TabBar } from "./Navigation";
import { CHAT, placeMeant, placesFor } from "./places";
import { PreviewPane } from "./preview/PreviewPane";
import { ProjectMenu } from "./ProjectMenu";
import { PublishButton } from "./published/PublishButton";
import { Published } from "./published/Published";
import { useProject, useRights } from "./role";
import { ShareButton } from "./ShareButton";

// The editor is half of the console's code, and Git shares its comparison of two texts.
const [loadFiles, loadGit] = [() => import("./files/Files"), () => import("./git/Git")];
const Files = lazy(async () => ({ default: (await loadFiles()).Files }));
const Git = lazy(async () => ({ default: (await loadGit()).Git }));

interface Address {
  id: string;
  tab: string;
  item: string;
}

function Workspace({ project, ...address }: Address & { project: ProjectDetails }) {
  const { id } = project;
  const { tab, item } = placeMeant(address.tab, address.item);
  const [places, isPhone] = [placesFor(useRights(id)), useIsPhone()];
  const named = places.find(({ name }) => name === tab);
  const beside = named ?? places[0];
  const shown = beside.name;
  useTitle(useRunningTask(id)?.question ? `The agent has a question · ${project.name}` : project.name);
  useTogether(id);
  useSaveKey(id);
  // Later the connection may be lost, or an upgrade may have replaced them.
  useEffect(() => void Promise.allSettled([loadFiles(), loadGit()]), []);
  const isOnlyChat = isPhone && !named;
  return (
    <main className="flex min-h-0 flex-1 flex-col md:flex-row">
      <h1 className="sr-only">{project.name}</h1>
      {/* A conversation hangs from its bottom edge, and every other place from its top. */}
      {isOnlyChat && <ToastStrip />}
      <div
        className={`min-h-0 flex-1 flex-col md:flex md:w-[clamp(20rem,31vw,30rem)] md:flex-none ${named ? "hidden" : "flex"}`}
      >
        <Boundary>
          <Conversation project={project} />
        </Boundary>
      </div>
      <div
        className={`min-h-0 min-w-0 flex-1 flex-col overflow-hidden border-t bg-surface md:mr-3 md:mb-3 md:flex md:rounded-xl md:border md:shadow-card ${named ? "flex" : "hidden"}`}
      >
        <TabBar project={id} places={places} current={beside} />
        <div className="flex min-h-0 flex-1 flex-col">
          {/* The app keeps running, and keeps its state, behind the other places. */}
          <div className={shown === "preview" ? "contents" : "hidden"}>
            <PreviewPane project={id} isShown={shown === "preview"} />
          </div>
          <Boundary key={shown}>
            <Suspense fallback={<Loading />}>
              {shown === "code" && <Files project={id} path={item} />}
              {shown === "data" && <Data project={project} item={item} />}
              {shown === "history" && <History project={id} item={item} />}
              {shown === "published" && <Published project={id} item={item} />}
              {shown === "connections" && <Connections project={id} published={item === "published"} />}
              {shown === "logs" && <Logs key={item} project={id} published={item === "published"} />}
              {shown === "git" && <Git project={id} />}
            </Suspense>
          </Boundary>
        </div>
        {/* The conversation, which has them too, is out of sight. */}
        {isPhone && named?.name === "preview" && (
          <div className="border-t p-2 empty:hidden">
            <Requests project={id} />
          </div>
        )}
        {!isOnlyChat && <ToastStrip />}
      </div>
      <PhoneBar project={id} places={places} current={named ?? CHAT} />
    </main>
  );
}

async function dropEdits(project: string, files: number) {
  const description = `Your edits to ${count(files, "file")} are lost for good, unless you have downloaded them.`;
  if (await confirm({ title: "Drop these edits?", description, verb: "Drop them" })) forgetUnsavedFiles(project);
}

function NoProject({ id }: { id: string }) {
  useTitle("");
  const unsaved = useUnsavedFiles(id);
  const back = (
    <a href={links.home} className={buttonClass("plain")}>
      Back to your projects
    </a>
  );
  return (
    <>
      <TopBar />
      <main className="m-auto">
        <Empty icon={FolderX} title="No such project" action={back}>
          It was deleted, or it is not shared with you.
        </Empty>
        {unsaved.length > 0 && (
          <div className="flex flex-col gap-3 px-6">
            <p className="text-center text-soft">Your edits to these files were never saved.</p>
            <UnsavedFiles files={unsaved} />
            <Button className="self-center" onClick={() => dropEdits(id, unsaved.length)}>
              Drop these edits
            </Button>
          </div>
        )}
      </main>
      <ToastStrip />
    </>
  );
}

/** Publishing is the owner's. In the button's place, a member is told what they may do. */
function MainAction({ project }: { project: ProjectDetails }) {
  const { isOwner, canEdit } = useRights(project.id);
  if (isOwner) return <PublishButton project={project.id} />;
  return (
    <span title={`Only ${project.owner}, who owns this project, can publish it`} className="order-first flex">
      <Badge>
        {canEdit ? <Pencil /> : <Eye />} {canEdit ? "Editor" : "Viewer"}
      </Badge>
    </span>
  );
}

export function ProjectScreen(address: Address) {
  const query = useProject(address.id);
  const { refetch } = query;
  // What is cached from an earlier visit may have another name or role.
  useEffect(() => void refetch({ cancelRefetch: false }), [refetch]);
  if (hasCode(query.error, "NOT_FOUND")) return <NoProject id={address.id} />;
  const project = query.data;
  const face = (
    <>
      <span className="truncate text-ink">{project?.name}</span>
      <ChevronDown className="text-faint" />
    </>
  );
  return (
    <>
      <TopBar
        title={
          project && (
            <ProjectMenu
              project={project}
              face={face}
              className={`${buttonClass("quiet", "h-8 px-2")} max-w-64 min-w-0 shrink!`}
            />
          )
        }
        actions={
          project && (
            <div className="flex items-center gap-2">
              <ShareButton project={project} />
              <MainAction project={project} />
            </div>
          )
        }
      />
      <Loaded query={query}>{(loaded) => <Workspace {...address} project={loaded} />}</Loaded>
    </>
  );
}
