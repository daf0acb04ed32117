// Who did what, for an admin.
import { useInfiniteQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { Time } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Section } from "../ui/Section";
import { Loaded } from "../ui/States";

export function Audit() {
  const log = useInfiniteQuery({
    queryKey: ["audit"],
    queryFn: ({ pageParam: page_token }) =>
      answer(api.GET("/audit", { params: { query: { page_size: 50, page_token } } })),
    initialPageParam: "",
    getNextPageParam: (last) => last.next_page_token || undefined,
    select: ({ pages }) => pages.flatMap((page) => page.entries),
  });
  return (
    <Section title="Audit log" description="Who did what, newest first. It holds no prompts and no content.">
      <Loaded query={log}>
        {(entries) => (
          <div className="card overflow-x-auto">
            <table className="w-full text-left whitespace-nowrap [&_:is(td,th)]:px-4 [&_:is(td,th)]:py-2.5">
              <thead className="text-xs text-faint">
                <tr className="*:font-medium">
                  <th>When</th>
                  <th>Who</th>
                  <th>What</th>
                  <th>On</th>
                  <th>Through</th>
                </tr>
              </thead>
              <tbody>
                {entries.map((entry) => (
                  <tr key={entry.id} className="border-t">
                    <td className="text-soft">
                      <Time at={entry.at} />
                    </td>
                    <td className="font-medium">{entry.user || "A visitor"}</td>
                    <td className="font-mono text-xs">{entry.action}</td>
                    <td className="font-mono text-xs text-soft">{entry.target}</td>
                    <td className="font-mono text-xs text-faint">{entry.via}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
      </Loaded>
      {log.hasNextPage && (
        <Button className="self-center" isBusy={log.isFetchingNextPage} onClick={() => log.fetchNextPage()}>
          Show older entries
        </Button>
      )}
    </Section>
  );
}
