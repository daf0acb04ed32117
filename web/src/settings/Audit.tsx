// Who did what, for an admin.
import { useInfiniteQuery, useMutation } from "@tanstack/react-query";
import { Braces, Download, SearchX, Sheet } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import type { AuditEntry } from "../api/types";
import { download } from "../download";
import { dateAndTime } from "../format";
import { Button, buttonClass, Spinner } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";
import { Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { FORGOTTEN, useHostedApps, useUsers } from "./adminQueries";
import { AuditFilters, NO_FILTER, queryOf, type Filter } from "./AuditFilters";
import { actionInWords, detailsInWords, targetInWords, viaInWords } from "./auditWords";
import { useOwnProjects } from "./ownProjects";

/** On a phone each entry is a small block, and the headings are only read out. */
function Entries({ entries, projects }: { entries: AuditEntry[]; projects: Map<string, string> }) {
  return (
    <div className="card">
      <table className="w-full table-fixed text-left wrap-anywhere max-lg:block lg:[&_:is(td,th)]:px-3 lg:[&_:is(td,th)]:py-2.5">
        <thead className="text-xs text-faint max-lg:sr-only">
          <tr className="*:font-medium">
            <th className="w-40">When</th>
            <th className="w-[16%]">Who</th>
            <th>What</th>
            <th className="w-[20%]">On</th>
            <th className="w-[18%]">Through</th>
          </tr>
        </thead>
        <tbody className="max-lg:block">
          {entries.map((entry) => {
            const [way, address] = viaInWords(entry);
            return (
              <tr
                key={entry.id}
                className="border-t align-baseline max-lg:flex max-lg:flex-wrap max-lg:items-baseline max-lg:gap-x-2 max-lg:px-4 max-lg:py-2.5 max-lg:first:border-t-0"
              >
                <td className="text-xs text-soft max-lg:basis-full">
                  <time dateTime={entry.at} title={entry.at}>
                    {dateAndTime(entry.at)}
                  </time>
                </td>
                <td className="font-medium">{entry.user || "A visitor"}</td>
                <td title={entry.action}>
                  {actionInWords(entry.action)}
                  <div className="text-xs whitespace-pre-line text-soft">{detailsInWords(entry.details)}</div>
                </td>
                <td title={entry.target} className="text-soft max-lg:basis-full">
                  {targetInWords(entry, projects)}
                </td>
                <td title={entry.via} className="text-xs text-faint">
                  {way} <span className="lg:block">{address}</span>
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

function ExportMenu({ filter }: { filter: Filter }) {
  const save = useMutation({
    mutationFn: async (format: string) => {
      const query = { ...queryOf(filter), format };
      const { response } = await api.GET("/audit/export", { params: { query }, parseAs: "stream" });
      download(`redstone-audit.${format}`, await response.blob());
    },
  });
  const face = <>{save.isPending ? <Spinner /> : <Download />} Export</>;
  return (
    <Menu label="Export" face={face} className={buttonClass("plain")} width={264}>
      <MenuItem icon={Sheet} hint="Every entry that matches, for a spreadsheet" onClick={() => save.mutate("csv")}>
        CSV
      </MenuItem>
      <MenuItem icon={Braces} hint="The same, for a program" onClick={() => save.mutate("jsonl")}>
        JSON lines
      </MenuItem>
    </Menu>
  );
}

export function Audit() {
  const [filter, setFilter] = useState(NO_FILTER);
  const log = useInfiniteQuery({
    queryKey: ["admin", "audit", filter],
    queryFn: ({ pageParam: page_token }) =>
      answer(api.GET("/audit", { params: { query: { ...queryOf(filter), page_size: 50, page_token } } })),
    initialPageParam: "",
    getNextPageParam: (last) => last.next_page_token || undefined,
    select: ({ pages }) => pages.flatMap((page) => page.entries),
    ...FORGOTTEN,
  });
  const [users, apps, own] = [useUsers().data ?? [], useHostedApps().data ?? [], useOwnProjects().data ?? []];
  const named = new Map([
    ...apps.map(({ project_id, owner, name }) => [project_id, `${owner}'s app ${name}`] as const),
    ...own.map(({ id, name }) => [id, name] as const),
  ]);

  // Deleted users, and projects that have no name here, can be chosen once the log has shown them.
  const entries = log.data ?? [];
  const names = new Set([...users.map(({ name }) => name), ...entries.map(({ user }) => user), filter.user]);
  const shown = entries.filter(({ target_kind }) => target_kind === "project");
  const projects = new Map([...named, ...shown.map((entry) => [entry.target, targetInWords(entry, named)] as const)]);
  if (filter.project_id && !projects.has(filter.project_id)) projects.set(filter.project_id, "The chosen project");

  const none = (
    <Empty icon={SearchX} title="No entry matches" action={<Button onClick={() => setFilter(NO_FILTER)}>Show all</Button>} />
  );
  return (
    <Section
      title="Audit log"
      description="Who did what, newest first. It holds no prompts and no content, and does not name other people's projects."
      action={<ExportMenu filter={filter} />}
    >
      <AuditFilters filter={filter} users={[...names].filter(Boolean)} projects={projects} onChange={setFilter} />
      <Loaded query={log}>{(found) => (found.length > 0 ? <Entries entries={found} projects={named} /> : none)}</Loaded>
      {log.hasNextPage && (
        <Button className="self-center" isBusy={log.isFetchingNextPage} onClick={() => log.fetchNextPage()}>
          Show older entries
        </Button>
      )}
    </Section>
  );
}
