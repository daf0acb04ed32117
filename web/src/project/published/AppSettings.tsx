// A published app's settings, which need no new release, and taking it off its address.
import { useMutation } from "@tanstack/react-query";
import { api, at } from "../../api/client";
import { SHOWN_IN_PLACE } from "../../api/queries";
import type { App } from "../../api/types";
import { links } from "../../route";
import { Field } from "../../ui/Bits";
import { Button, buttonClass } from "../../ui/Button";
import { Check } from "../../ui/Choices";
import { confirm } from "../../ui/Confirm";
import { fieldsOf, type Fields } from "../../ui/forms";
import { Page, Row, Rows, Section } from "../../ui/Section";
import { ErrorNotice } from "../../ui/States";
import { toast } from "../../ui/Toasts";
import { NameAndAccess, nameAndAccessIn } from "./AppFields";
import { isPublished, refreshApp } from "./queries";

function SettingsForm({ project, app }: { project: string; app: App }) {
  const save = useMutation({
    mutationFn: async (fields: Fields) => {
      const paths = fields.text("open").split(/\s+/).filter(Boolean);
      const body = { ...nameAndAccessIn(fields), always_on: fields.isChecked("always_on"), open: { paths } };
      await api.PATCH("/projects/{project}/app", { ...at({ project }), body });
      await refreshApp(project);
      toast("The settings are saved.");
    },
    meta: SHOWN_IN_PLACE,
  });
  return (
    <form className="card flex flex-col gap-5 p-4" onSubmit={(event) => save.mutate(fieldsOf(event))}>
      <NameAndAccess {...app} hint="If you change it, links to the old address stop working." />
      <Check
        name="always_on"
        defaultChecked={app.always_on}
        label="Always on"
        hint="For an app that does things on a schedule. Otherwise it rests when nobody uses it, and wakes for the next visitor."
      />
      <Field
        label="Open paths"
        hint="One on each line. Anyone can reach these without signing in, as a payment service's webhook must."
      >
        <textarea
          name="open"
          rows={2}
          defaultValue={app.open_paths.join("\n")}
          placeholder="/api/webhooks"
          spellCheck={false}
          autoCapitalize="none"
          className="field h-auto py-2 font-mono"
        />
      </Field>
      <Button type="submit" look="strong" isBusy={save.isPending} className="self-end">
        Save
      </Button>
      <ErrorNotice error={save.error} />
    </form>
  );
}

export function AppSettings({ project, app }: { project: string; app: App }) {
  const unpublish = useMutation({
    mutationFn: async () => {
      const description =
        "Nobody can open it until you publish it again. Its address, releases, data and secrets are kept.";
      if (!(await confirm({ title: "Unpublish the app?", description, verb: "Unpublish" }))) return;
      await api.DELETE("/projects/{project}/app", at({ project }));
      await refreshApp(project);
      toast("The app is unpublished.");
    },
  });
  const small = buttonClass("plain", "h-7 px-2.5 text-xs");
  return (
    <Page>
      <Section title="Settings" description="They take effect at once, without a new release.">
        {/* Settings that were changed elsewhere must not be saved back as they were. */}
        <SettingsForm
          key={JSON.stringify([app.name, app.access, app.always_on, app.open_paths])}
          project={project}
          app={app}
        />
        <Rows>
          <Row title="Data" detail="What people have entered in the published app.">
            <a href={links.project(project, "data", "published")} className={small}>
              Show its data
            </a>
          </Row>
          <Row title="Secrets" detail="Its own keys and passwords.">
            <a href={links.project(project, "connections", "published")} className={small}>
              Show its secrets
            </a>
          </Row>
          <Row title="Logs" detail="What it prints as it runs.">
            <a href={links.project(project, "logs", "published")} className={small}>
              Show its logs
            </a>
          </Row>
          {isPublished(app) && (
            <Row title="Unpublish" detail="Take the app off its address. Nothing is deleted.">
              <Button isSmall isBusy={unpublish.isPending} onClick={() => unpublish.mutate()}>
                Unpublish…
              </Button>
            </Row>
          )}
        </Rows>
      </Section>
    </Page>
  );
}
