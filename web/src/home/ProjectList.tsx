// The user's projects, those that are shared with them, and the team's published apps.
import { useQuery } from "@tanstack/react-query";
import { ArrowUpRight, Ellipsis, FolderOpen, Plus, Search, Upload } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { all, api } from "../api/client";
import { POLL_MS } from "../api/queries";
import type { Project, TeamApp } from "../api/types";
import { capitalized } from "../format";
import { ProjectMenu } from "../project/ProjectMenu";
import { links } from "../route";
import { Time } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/States";
import { BlankDialog, ImportDialog } from "./NewProject";

/** However many there are, this many of each kind are drawn at first, and a search finds the rest. */
const FIRST_SHOWN = 12;
const MORE_SHOWN = 48;

/** A colour of its own makes a project easy to find again. */
function tint(seed: string) {
  const hue = Array.from(seed).reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  return { background: `linear-gradient(135deg, oklch(0.66 0.14 ${hue}), oklch(0.5 0.16 ${hue + 40}))` };
}

function Card(props: { name: string; seed: string; link: ComponentProps<"a">; detail: ReactNode; children: ReactNode }) {
  return (
    <li className="card relative flex min-w-0 items-center gap-3 p-3.5 transition hover:border-edge">
      <span
        aria-hidden
        style={tint(props.seed)}
        className="grid size-10 shrink-0 place-items-center rounded-[10px] text-base font-semibold text-white uppercase"
      >
        {Array.from(props.name)[0]}
      </span>
      <div className="min-w-0 flex-1">
        <a {...props.link} className="block truncate font-medium after:absolute after:inset-0">
          {props.name}
        </a>
        <p className="truncate text-xs text-faint">{props.detail}</p>
      </div>
      {props.children}
    </li>
  );
}

function projectCard(project: Project) {
  const { id, name, role, owner, created_at } = project;
  const detail =
    role === "owner" ? (
      <>
        Created <Time at={created_at} />
      </>
    ) : (
      `You can ${role === "editor" ? "edit" : "view"} · from ${owner}`
    );
  return (
    <Card key={id} name={name} seed={id} link={{ href: links.project(id) }} detail={detail}>
      <div className="relative">
        <ProjectMenu project={project} face={<Ellipsis />} />
      </div>
    </Card>
  );
}

/** An app has only its address for a name, which was made from words. */
const inWords = (app: TeamApp): TeamApp => ({ ...app, name: capitalized(app.name.replaceAll("-", " ")) });

function appCard({ name, url, owner, project_id, published_at }: TeamApp) {
  const link = { href: url, target: "_blank", rel: "noreferrer", "aria-label": `Open ${name}` };
  const detail = (
    <>
      From {owner} · <Time at={published_at} />
    </>
  );
  return (
    <Card key={url} name={name} seed={project_id || url} link={link} detail={detail}>
      <ArrowUpRight className="mr-2 text-faint" />
    </Card>
  );
}

function Cards<Item>({ items, card }: { items: Item[]; card: (item: Item) => ReactNode }) {
  const [most, setMost] = useState(FIRST_SHOWN);
  return (
    <>
      <ul className="grid gap-3 sm:grid-cols-2 lg:grid-cols-3">{items.slice(0, most).map(card)}</ul>
      {items.length > most && (
        <div className="mt-4 flex items-center justify-center gap-3 text-xs text-faint">
          {most} of {items.length.toLocaleString("en")}
          <Button isSmall className="text-ink" onClick={() => setMost(most + MORE_SHOWN)}>
            Show more
          </Button>
        </div>
      )}
    </>
  );
}

function Shelf<Item>({ title, ...cards }: { title: string; items: Item[]; card: (item: Item) => ReactNode }) {
  if (cards.items.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2 className="mb-4 text-base font-semibold">{title}</h2>
      <Cards {...cards} />
    </section>
  );
}

function NoneOfYours({ isSearching, hasOthers }: { isSearching: boolean; hasOthers: boolean }) {
  const title = isSearching ? "No project of yours has that name" : "No projects yet";
  return (
    <div className="rounded-2xl border border-dashed border-edge">
      {hasOthers ? (
        <p className="p-5 text-center text-soft">{title}.</p>
      ) : (
        <Empty icon={isSearching ? Search : FolderOpen} title={title}>
          {!isSearching && "Describe your first app above, or import one that you already have."}
        </Empty>
      )}
    </div>
  );
}

export function ProjectList() {
  const projects = useQuery({
    queryKey: ["projects"],
    queryFn: () => all((query) => api.GET("/projects", { params: { query } }), "projects"),
    refetchInterval: 3 * POLL_MS,
  });
  const apps = useQuery({
    queryKey: ["projects", "team-apps"],
    queryFn: () => all((query) => api.GET("/team-apps", { params: { query } }), "apps"),
    select: (listed) => listed.map(inWords),
    refetchInterval: 3 * POLL_MS,
  });
  const [filter, setFilter] = useState("");
  const [dialog, setDialog] = useState<"import" | "blank">();
  const sought = filter.trim().toLowerCase();
  const matches = ({ name }: { name: string }) => name.toLowerCase().includes(sought);
  const [found, foundApps] = [projects.data?.filter(matches) ?? [], apps.data?.filter(matches) ?? []];
  const [own, shared] = [found.filter(({ role }) => role === "owner"), found.filter(({ role }) => role !== "owner")];
  return (
    <div className="flex flex-col gap-10">
      <section aria-label="Your projects">
        <div className="mb-4 flex flex-wrap items-center gap-2">
          <h2 className="flex-1 text-base font-semibold">Your projects</h2>
          {(filter || (projects.data?.length ?? 0) + (apps.data?.length ?? 0) > 6) && (
            <input
              type="search"
              aria-label="Find a project"
              placeholder="Find a project"
              value={filter}
              onChange={(event) => setFilter(event.target.value)}
              className="field h-8 max-sm:order-last sm:w-52"
            />
          )}
          <Button icon={Upload} onClick={() => setDialog("import")}>
            Import
          </Button>
          <Button icon={Plus} onClick={() => setDialog("blank")}>
            New
          </Button>
        </div>
        <Loaded query={projects}>
          {() =>
            own.length > 0 ? (
              <Cards key={sought} items={own} card={projectCard} />
            ) : (
              <NoneOfYours isSearching={!!sought} hasOthers={shared.length + foundApps.length > 0} />
            )
          }
        </Loaded>
      </section>
      <Shelf title="Shared with you" items={shared} card={projectCard} />
      {projects.data && <Shelf title="Published apps" items={foundApps} card={appCard} />}
      {dialog === "import" && <ImportDialog onClose={() => setDialog(undefined)} />}
      {dialog === "blank" && <BlankDialog onClose={() => setDialog(undefined)} />}
    </div>
  );
}
