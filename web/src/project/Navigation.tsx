// The ways to a project's places: a few tabs, and a menu for the rest.
import { ChevronDown, Ellipsis } from "lucide-react";
import { useRunningTask } from "../api/queries";
import { useUnsavedFiles } from "../drafts";
import { go, links } from "../route";
import { buttonClass } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";
import { CHAT, type Place } from "./places";
import { usePreviewTrouble } from "./preview/trouble";

interface Props {
  project: string;
  places: Place[];
  current: Place;
}

interface News {
  text: string;
  colour: string;
}

/** What a place has to tell whoever is at another. */
function useNews(project: string): Record<string, News | false | undefined> {
  const [task, unsaved, hasTrouble] = [useRunningTask(project), useUnsavedFiles(project), usePreviewTrouble(project)];
  return {
    [CHAT.name]: !!task?.question && { text: "The agent has a question", colour: "bg-info" },
    preview: hasTrouble && { text: "The app has a problem", colour: "bg-bad" },
    code: unsaved.length > 0 && { text: "Edits are not saved", colour: "bg-warn" },
  };
}

/** A dot lies over its tab's corner, so that its coming moves nothing. */
function Tabs({ project, places, current, className, corner }: Props & { className: string; corner: string }) {
  const news = useNews(project);
  return places.map((place) => {
    const told = news[place.name] || undefined;
    return (
      <a
        key={place.name}
        href={links.project(project, place.name)}
        aria-label={place.label}
        aria-current={place === current && "page"}
        title={told?.text}
        className={`relative ${className}`}
      >
        <place.Icon /> {place.label}
        {told && <span className={`absolute size-2 rounded-full ring-2 ring-surface ${told.colour} ${corner}`} />}
      </a>
    );
  });
}

function Items({ project, places }: Omit<Props, "current">) {
  return places.map(({ name, label, hint, Icon }) => (
    <MenuItem key={name} icon={Icon} hint={hint} onClick={() => go(links.project(project, name))}>
      {label}
    </MenuItem>
  ));
}

function split(places: Place[], tabs: string[]): [Place[], Place[]] {
  return [places.filter(({ name }) => tabs.includes(name)), places.filter(({ name }) => !tabs.includes(name))];
}

const MENU_WIDTH = 264;
const TAB = `${buttonClass("quiet", "h-8 px-2.5")} aria-[current=page]:bg-wash aria-[current=page]:text-ink`;

export function TabBar({ project, places, current }: Props) {
  const [tabs, more] = split(places, ["preview", "code", "data", "history"]);
  const isUnderMore = more.includes(current);
  const face = (
    <>
      More <ChevronDown className="size-3.5" />
    </>
  );
  return (
    <nav aria-label="Project" className="flex h-11 shrink-0 items-center gap-0.5 border-b px-1.5 max-md:hidden">
      <Tabs project={project} places={tabs} current={current} className={`${TAB} max-lg:[&>svg]:hidden`} corner="top-1 right-0.5" />
      <Menu label="More" face={face} width={MENU_WIDTH} className={TAB}>
        <Items project={project} places={more} />
      </Menu>
      {isUnderMore && (
        <span aria-current="page" className="flex h-8 min-w-0 items-center gap-1.5 rounded-lg bg-wash px-2.5 font-medium">
          <current.Icon className="max-lg:hidden" /> <span className="truncate">{current.label}</span>
        </span>
      )}
    </nav>
  );
}

const PHONE_TAB =
  "flex h-14 flex-1 basis-0 flex-col items-center justify-center gap-0.5 text-[11px] font-medium -outline-offset-2 [&>svg]:size-5";

export function PhoneBar({ project, places, current }: Props) {
  const [tabs, more] = split([CHAT, ...places], [CHAT.name, "preview", "code", "data"]);
  const isUnderMore = more.includes(current);
  const face = (
    <>
      <Ellipsis /> More
    </>
  );
  return (
    <nav aria-label="Project" className="flex shrink-0 border-t bg-surface md:hidden">
      <Tabs
        project={project}
        places={tabs}
        current={current}
        className={`${PHONE_TAB} text-faint aria-[current=page]:text-accent`}
        corner="top-2 left-1/2 ml-2"
      />
      <Menu
        label="More"
        face={face}
        width={MENU_WIDTH}
        className={`${PHONE_TAB} ${isUnderMore ? "text-accent" : "text-faint"}`}
      >
        <Items project={project} places={more} />
      </Menu>
    </nav>
  );
}
