// One table, a page at a time.
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, ChevronsLeft, ChevronsRight, Download, ListFilter, Plus, RotateCw, SearchX, Table2 } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { answer, api } from "../../api/client";
import { cache } from "../../api/queries";
import type { RowFilter, Table } from "../../api/types";
import { download } from "../../download";
import { setDraft, useDrafts } from "../../drafts";
import { count } from "../../format";
import { useRemembered } from "../../remembered";
import { Button, IconButton } from "../../ui/Button";
import { DetailBar } from "../../ui/Split";
import { Empty, Loaded, ErrorNotice } from "../../ui/States";
import { useSettled } from "../useSettled";
import { FilterDialog, FilterList } from "./Filters";
import { Grid, type Order } from "./Grid";
import { about, dataKey, dataLink, refreshData, sending, type Whose } from "./queries";
import { RowDialog, type OpenRow } from "./RowDialog";

const PAGE_SIZE = 50;

interface Wanted extends Order {
  search: string;
  filters: RowFilter[];
}

const FIRST_LOOK = {
  wanted: { sort: "", descending: false, search: "", filters: [] } as Wanted,
  /** Where each page after the first began. A page of wide rows is shorter than the others. */
  offsets: [] as number[],
};

/** Up, down, and then the table's own order again. */
const sortedBy = (sort: string, before: Order): Order =>
  before.sort !== sort
    ? { sort, descending: false }
    : { sort: before.descending ? "" : sort, descending: !before.descending };

export function TableView({ whose, file, table, title }: { whose: Whose; file: string; table: Table; title: string }) {
  const place = { file, schema: table.schema, table: table.name };
  const key = JSON.stringify([...dataKey(whose), place]);
  const [look, setLook] = useRemembered(key, FIRST_LOOK);
  // A migration may have taken away a column that was sorted or filtered by.
  const has = (column = "") => table.columns.some(({ name }) => name === column);
  const { sort, filters: asked } = look.wanted;
  const wanted = { ...look.wanted, sort: has(sort) ? sort : "", filters: asked.filter(({ column }) => has(column)) };
  const { offsets } = look;
  const want = (change: Partial<Wanted>) => setLook({ wanted: { ...wanted, ...change }, offsets: [] });
  const setOffsets = (next: number[]) => setLook({ wanted, offsets: next });
  const [typed, setTyped] = useState(wanted.search);
  const search = useSettled(typed);
  const searchFor = useEffectEvent((text: string) => text !== wanted.search && want({ search: text }));
  useEffect(() => void searchFor(search), [search]);

  const [isFiltering, setFiltering] = useState(false);
  // As a draft, the open row and what was typed into it outlast a reload.
  const draft = useDrafts()[key];
  const open: OpenRow | undefined = draft && JSON.parse(draft.text);
  const setOpen = (next?: OpenRow) => setDraft(key, next && { text: JSON.stringify(next) });

  const pageOf = (which: Wanted, offset: number) => ({
    queryKey: [...dataKey(whose), "rows", place, which, offset],
    queryFn: ({ signal }: { signal: AbortSignal }) => {
      const options = sending(whose, { ...place, ...which, offset, page_size: PAGE_SIZE });
      return answer(api.POST("/projects/{project}/databases/rows", { ...options, signal }));
    },
    // A new filter is tried before it is shown, and a large table should not be searched twice for that.
    staleTime: 1000,
  });
  const offset = offsets.at(-1) ?? 0;
  const page = useQuery({ ...pageOf(wanted, offset), placeholderData: keepPreviousData });
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => void box.current?.scrollTo({ top: 0 }), [offset]);
  const addFilter = async (filter: RowFilter) => {
    const filters = [...wanted.filters, filter];
    await cache.fetchQuery(pageOf({ ...wanted, filters }, 0));
    want({ filters });
  };
  const csv = useMutation({
    mutationFn: async () => {
      const call = api.GET("/projects/{project}/databases/csv", { ...about(whose, place), parseAs: "blob" });
      download(`${title.replaceAll("/", "-")}.csv`, await answer(call));
    },
  });

  const [total, end] = [page.data?.total ?? 0, offset + (page.data?.rows.length ?? 0)];
  const isAtEnd = end >= total && !page.isPlaceholderData;
  const goBack = () => setOffsets(offsets.length > 1 ? offsets.slice(0, -1) : [Math.max(0, offset - PAGE_SIZE)]);
  const isNarrowed = wanted.search !== "" || wanted.filters.length > 0;
  return (
    <>
      <DetailBar back={dataLink(whose, "tables")}>
        <h3 className="flex-1 truncate font-medium">{title}</h3>
        <IconButton
          label="Refresh the rows"
          icon={RotateCw}
          isBusy={page.isFetching}
          onClick={() => refreshData(whose)}
        />
        <Button
          isSmall
          icon={Download}
          title="Download the whole table, for a spreadsheet"
          isBusy={csv.isPending}
          onClick={() => csv.mutate()}
        >
          CSV
        </Button>
        {table.editable && (
          <Button isSmall look="strong" icon={Plus} onClick={() => setOpen({})}>
            Add a row
          </Button>
        )}
      </DetailBar>
      <div className="flex shrink-0 flex-wrap items-center gap-1.5 border-b px-2 py-1.5">
        <input
          type="search"
          aria-label="Search the rows"
          placeholder="Search"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          className="field h-7 w-48"
        />
        <Button isSmall look="quiet" icon={ListFilter} onClick={() => setFiltering(true)}>
          Filter…
        </Button>
        <FilterList filters={wanted.filters} onChange={(filters) => want({ filters })} />
        {page.data && (
          <div className="w-full empty:hidden">
            <ErrorNotice error={page.error} />
          </div>
        )}
      </div>
      <div
        ref={box}
        aria-busy={page.isPlaceholderData}
        className="flex min-h-0 flex-1 flex-col overflow-auto aria-busy:opacity-60"
      >
        <Loaded query={page}>
          {({ columns, rows }) => (
            <>
              <Grid
                columns={columns.map(({ name }) => name)}
                rows={rows.map(({ cells }) => cells)}
                order={wanted}
                onSort={(column) => want(sortedBy(column, wanted))}
                onOpen={(index) => setOpen({ row: rows[index] })}
              />
              {total === 0 &&
                (isNarrowed ? (
                  <Empty icon={SearchX} title="No row matches" />
                ) : (
                  <Empty icon={Table2} title="No rows yet" />
                ))}
            </>
          )}
        </Loaded>
      </div>
      <div className="flex h-10 shrink-0 items-center border-t pr-1 pl-4 text-xs text-soft tabular-nums">
        <output className="flex-1">
          {page.data &&
            (end > offset && end - offset < total
              ? `${(offset + 1).toLocaleString("en")}–${end.toLocaleString("en")} of `
              : "") + count(total, "row")}
        </output>
        <IconButton label="First page" icon={ChevronsLeft} disabled={offset === 0} onClick={() => setOffsets([])} />
        <IconButton label="Previous page" icon={ChevronLeft} disabled={offset === 0} onClick={goBack} />
        <IconButton
          label="Next page"
          icon={ChevronRight}
          disabled={isAtEnd}
          onClick={() => page.isPlaceholderData || setOffsets([...offsets, end])}
        />
        <IconButton
          label="Last page"
          icon={ChevronsRight}
          disabled={isAtEnd}
          onClick={() => setOffsets([Math.max(0, Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE)])}
        />
      </div>
      {isFiltering && <FilterDialog columns={table.columns} onAdd={addFilter} onClose={() => setFiltering(false)} />}
      {open && (
        <RowDialog
          whose={whose}
          place={place}
          columns={page.data?.columns ?? table.columns}
          {...open}
          onChange={setOpen}
          onClose={() => setOpen()}
        />
      )}
    </>
  );
}
