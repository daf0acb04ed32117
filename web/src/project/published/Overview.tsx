// How a published app is doing: its state, its traffic, and its errors with the way to have them fixed.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api, AS_EVENTS, at, follow } from "../../api/client";
import { POLL_MS } from "../../api/queries";
import type { App, AppStatistics, AppTraffic, Progress } from "../../api/types";
import { count } from "../../format";
import { links } from "../../route";
import { Badge } from "../../ui/Bits";
import { Button, buttonClass } from "../../ui/Button";
import { Chart } from "../../ui/Chart";
import { Output } from "../../ui/Progress";
import { Page, Section } from "../../ui/Section";
import { Loaded, Notice } from "../../ui/States";
import { DataNotices } from "../data/DataNotices";
import { endOf, FixButton } from "../preview/ErrorTray";
import { Address } from "./Address";
import { ACCESS } from "./AppFields";
import { openPublishDialog } from "./PublishButton";
import { isPublished } from "./queries";

const STATES = new Map<string, ["plain" | "good" | "warn" | "bad", string, string]>([
  ["running", ["good", "Live", ""]],
  ["asleep", ["good", "Live", "It is resting, and wakes for the next visitor."]],
  ["starting", ["warn", "Starting", "Visitors wait until it answers."]],
  ["switching", ["warn", "Changing release", "Visitors wait until it answers."]],
  ["failed", ["bad", "Down", "Redstone keeps trying to start it."]],
  ["suspended", ["bad", "Suspended", "An admin has stopped it."]],
  ["unpublished", ["plain", "Unpublished", "Nobody can open it. Its address, releases and data are kept."]],
]);

const SPANS = Object.entries({ hour: 1, "24 hours": 24, "7 days": 168, "30 days": 720 });

const number = (value: number) => value.toLocaleString("en");
const latency = (ms: number) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

function Charts({ periods, total }: AppStatistics) {
  const times = periods.map(({ start }) => start);
  const timesTaken = (field: keyof AppTraffic & `p${string}`) =>
    periods.map((each) => (each.requests > 0 ? each[field] : undefined));
  return (
    <div className="grid grid-cols-[repeat(auto-fit,minmax(13rem,1fr))] gap-3">
      <Chart
        title="Requests"
        summary={number(total?.requests ?? 0)}
        kind="bars"
        times={times}
        format={number}
        series={[{ name: "All requests", className: "text-info", values: periods.map((each) => each.requests) }]}
      />
      <Chart
        title="Errors"
        summary={number(total?.errors ?? 0)}
        kind="bars"
        times={times}
        format={number}
        series={[{ name: "Failed requests", className: "text-bad", values: periods.map((each) => each.errors) }]}
      />
      <Chart
        title="Time to answer"
        summary={total?.requests ? latency(total.p50_ms) : "–"}
        kind="lines"
        times={times}
        format={latency}
        series={[
          { name: "Typical", className: "text-good", values: timesTaken("p50_ms") },
          { name: "Slowest 5%", className: "text-plum", values: timesTaken("p95_ms") },
        ]}
      />
    </div>
  );
}

async function recentErrors(project: string): Promise<string> {
  let text = "";
  const log = api.GET("/projects/{project}/app/logs", { ...at({ project }), ...AS_EVENTS });
  await follow(log, ({ stderr = "" }: Progress) => (text += stderr));
  return endOf(text);
}

/** Shows all that the button would hand to the model, since it may hold what the app's users typed. */
function Trouble({ project, title, text }: { project: string; title: string; text: string }) {
  const ways = (
    <>
      <a href={links.project(project, "published", "releases")} className={buttonClass("plain")}>
        Go to the releases
      </a>
      <FixButton
        project={project}
        prompt="The published app fails. Find the cause in the code and fix it."
        errors={[text || title]}
      />
    </>
  );
  return (
    <section aria-label="Errors in the published app" className="flex flex-col gap-2">
      <Notice tone="bad" action={ways}>
        <b className="font-medium">{title}</b> Have it fixed and publish again, or roll back to a release that worked.
      </Notice>
      {text && <Output text={text} />}
    </section>
  );
}

function FailedRequests({ project, errors, span }: { project: string; errors: number; span?: string }) {
  const printed = useQuery({
    queryKey: ["project", project, "app-errors", errors],
    queryFn: () => recentErrors(project),
    placeholderData: keepPreviousData,
  });
  if (printed.isPending) return null;
  return (
    <Trouble
      project={project}
      title={`${count(errors, "request")} failed in the last ${span}.`}
      text={printed.data ?? ""}
    />
  );
}

export function Overview({ project, app }: { project: string; app: App }) {
  const [hours, setHours] = useState(24);
  const statistics = useQuery({
    queryKey: ["project", project, "statistics", hours],
    queryFn: () =>
      answer(api.GET("/projects/{project}/app/statistics", { params: { path: { project }, query: { hours } } })),
    placeholderData: keepPreviousData,
    refetchInterval: POLL_MS,
  });
  const [tone, state, meaning] = STATES.get(app.state) ?? ["plain", app.state, ""];
  const access = ACCESS.find(({ value }) => value === app.access);
  const errors = statistics.data?.total?.errors ?? 0;
  const span = (
    <select
      aria-label="Period"
      value={hours}
      onChange={(event) => setHours(Number(event.target.value))}
      className="field h-8 w-36"
    >
      {SPANS.map(([words, length]) => (
        <option key={length} value={length}>
          Last {words}
        </option>
      ))}
    </select>
  );
  return (
    <>
      <DataNotices project={project} published />
      <Page isWide>
        <div className="flex flex-col gap-3">
          <div className="flex flex-wrap items-center gap-2 text-soft">
            <Badge tone={tone}>{state}</Badge>
            {access && isPublished(app) && (
              <Badge>
                <access.Icon /> {access.label}
              </Badge>
            )}
            {meaning}
          </div>
          {isPublished(app) ? (
            <Address url={app.url} />
          ) : (
            <Button look="strong" className="self-start" onClick={openPublishDialog}>
              Publish it again…
            </Button>
          )}
          {app.state === "failed" && (
            <Trouble project={project} title="The app has stopped." text={endOf(app.failure)} />
          )}
        </div>
        <Section title="Traffic" action={span}>
          <Loaded query={statistics}>{(loaded) => <Charts {...loaded} />}</Loaded>
          {errors > 0 && app.state !== "failed" && (
            <FailedRequests
              project={project}
              errors={errors}
              span={SPANS.find(([, length]) => length === hours)?.[0]}
            />
          )}
        </Section>
      </Page>
    </>
  );
}
