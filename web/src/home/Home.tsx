// The first screen: what to build, and what has been built.
import { useMutation } from "@tanstack/react-query";
import { CalendarCheck, ChartColumn, Kanban, Settings, Store } from "lucide-react";
import { TopBar } from "../account/TopBar";
import { refresh, SHOWN_IN_PLACE, useStarters } from "../api/queries";
import { getDraft, promptKey, setDraft, useDrafts } from "../drafts";
import { Composer } from "../prompt/Composer";
import { moveDraft, takeOut, type Message } from "../prompt/message";
import { ModelLink, Obstacle } from "../prompt/ModelStatus";
import { go, links } from "../route";
import { useTitle } from "../ui/Bits";
import { Button, buttonClass } from "../ui/Button";
import { ErrorNotice } from "../ui/States";
import { startProject } from "./firstTask";
import { IDEAS, withIdea } from "./ideas";
import { DEFAULT_STARTER, StarterOptions } from "./NewProject";
import { ProjectList } from "./ProjectList";

const DRAFT = promptKey("new");
const STARTER = "starter";

const ICONS = [CalendarCheck, Kanban, ChartColumn, Store];

export function Home() {
  useTitle("");
  const starter = useDrafts()[STARTER]?.text ?? DEFAULT_STARTER;
  const starters = useStarters();
  const build = useMutation({
    mutationFn: async (message: Message) => {
      const id = await startProject(message, starter);
      takeOut(DRAFT, message);
      moveDraft(DRAFT, promptKey(id), message.mode);
      return id;
    },
    onSettled: () => void refresh("projects"),
    meta: SHOWN_IN_PLACE,
  });
  const offer = (idea: string) => {
    setDraft(DRAFT, { text: withIdea(getDraft(DRAFT)?.text ?? "", idea) });
    document.getElementById(DRAFT)?.focus();
  };
  return (
    <div className="glow flex-1 overflow-y-auto bg-local">
      <TopBar
        actions={
          <a href={links.settings("model")} className={buttonClass("quiet")}>
            <Settings /> Settings
          </a>
        }
      />
      <main className="mx-auto max-w-5xl px-4 pb-16 sm:px-6">
        <section className="mx-auto max-w-2xl pt-10 pb-14 sm:pt-24 sm:pb-20">
          <h1 className="text-center text-3xl font-semibold tracking-[-0.035em] text-balance sm:text-[2.75rem]">
            What do you want to build?
          </h1>
          <p className="mt-3 mb-8 text-center text-base text-balance text-soft">
            Describe an app in your own words. Redstone builds it while you watch.
          </p>
          <div className="mb-3 empty:hidden">
            <Obstacle />
          </div>
          <Composer
            isLarge
            draftKey={DRAFT}
            label="What do you want to build?"
            placeholder="A recipe book with search, tags and a shopping list…"
            modes={["build", "plan"]}
            isBusy={build.isPending}
            onSend={(message) => build.mutate(message, { onSuccess: (id) => go(links.project(id)) })}
            tools={
              <>
                <select
                  aria-label="Starter"
                  value={starter}
                  onChange={(event) => setDraft(STARTER, { text: event.target.value })}
                  className="h-8 min-w-0 truncate rounded-lg bg-raised pr-7 pl-2.5 text-xs font-medium text-soft field-sizing-content hover:text-ink"
                >
                  <StarterOptions starters={starters.data} />
                </select>
                <ModelLink className="max-sm:hidden" />
              </>
            }
          />
          <div className="mt-3 empty:hidden">
            <ErrorNotice error={build.error} />
          </div>
          <div className="mt-5 flex flex-wrap justify-center gap-2">
            {Object.entries(IDEAS).map(([label, idea], index) => (
              <Button
                key={label}
                icon={ICONS[index]}
                className="rounded-full! font-normal! text-soft"
                onClick={() => offer(idea)}
              >
                {label}
              </Button>
            ))}
          </div>
        </section>
        <ProjectList />
      </main>
    </div>
  );
}
