// One table, a page at a time.
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Download, ListFilter, Plus, RotateCw, SearchX, Table2 } from "lucide-react";
import { useEffect, useState } from "react";
import { answer, api } from "../../api/client";
import { cache } from "../../api/queries";
import type { RowFilter, Table, TableRow } from "../../api/types";
import { download } from "../../download";
import { count } from "../../format";
import { Button, IconButton } from "../../ui/Button";
import { DetailBar } from "../../ui/Split";
import { Empty, Loaded, ErrorNotice } from "../../ui/States";
import { FilterDialog, FilterList } from "./Filters";
import { Grid, type Order } from "./Grid";
import { about, dataKey, dataLink, refreshData, sending, type Whose } from "./queries";
import { RowDialog } from "./RowDialog";

const PAGE_SIZE = 50;
const TYPING_MS = 300;

interface Wanted extends Order {
  search: string;
  filters: RowFilter[];
}

/** Up, down, and then the table's own order again. */
const sortedBy = (sort: string, before: Order): Order =>
  before.sort !== sort
    ? { sort, descending: false }
    : { sort: before.descending ? "" : sort, descending: !before.descending };

export function TableView({ whose, file, table, title }: { whose: Whose; file: string; table: Table; title: string }) {
  const place = { file, schema: table.schema, table: table.name };
  const [wanted, setWanted] = useState<Wanted>({ sort: "", descending: false, search: "", filters: [] });
  // Where each page after the first began. A page of wide rows is shorter than the others.
  const [offsets, setOffsets] = useState<number[]>([]);
  const [typed, setTyped] = useState("");
  const [dialog, setDialog] = useState<"filter" | { row?: TableRow }>();
  const want = (change: Partial<Wanted>) => {
    setWanted((before) => ({ ...before, ...change }));
    setOffsets([]);
  };
  useEffect(() => {
    const timer = typed === wanted.search ? undefined : setTimeout(() => want({ search: typed }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, wanted.search]);

  const pageOf = (which: Wanted, offset: number) => ({
    queryKey: [...dataKey(whose), "rows", place, which, offset],
    queryFn: () =>
      answer(
        api.POST(
          "/projects/{project}/databases/rows",
          sending(whose, { ...place, ...which, offset, page_size: PAGE_SIZE }),
        ),
      ),
  });
  const offset = offsets.at(-1) ?? 0;
  const page = useQuery({ ...pageOf(wanted, offset), placeholderData: keepPreviousData });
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
          <Button isSmall look="strong" icon={Plus} onClick={() => setDialog({})}>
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
        <Button isSmall look="quiet" icon={ListFilter} onClick={() => setDialog("filter")}>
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
        key={offset}
        className={`flex min-h-0 flex-1 flex-col overflow-auto ${page.isPlaceholderData ? "opacity-60" : ""}`}
      >
        <Loaded query={page}>
          {({ columns, rows }) => (
            <>
              <Grid
                columns={columns.map(({ name }) => name)}
                rows={rows.map(({ cells }) => cells)}
                order={wanted}
                onSort={(column) => want(sortedBy(column, wanted))}
                onOpen={(index) => setDialog({ row: rows[index] })}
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
        <IconButton
          label="Previous page"
          icon={ChevronLeft}
          disabled={offset === 0}
          onClick={() => setOffsets(offsets.slice(0, -1))}
        />
        <IconButton
          label="Next page"
          icon={ChevronRight}
          disabled={end >= total || page.isPlaceholderData}
          onClick={() => setOffsets([...offsets, end])}
        />
      </div>
      {dialog === "filter" && (
        <FilterDialog columns={table.columns} onAdd={addFilter} onClose={() => setDialog(undefined)} />
      )}
      {typeof dialog === "object" && (
        <RowDialog
          whose={whose}
          place={place}
          columns={page.data?.columns ?? table.columns}
          row={dialog.row}
          onClose={() => setDialog(undefined)}
        />
      )}
    </>
  );
}
