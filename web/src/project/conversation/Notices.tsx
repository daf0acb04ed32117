// What is said above the prompt's box, or in its place: that the app is broken, and what is another's to do.
import { Eye } from "lucide-react";
import { links, useRoute } from "../../route";
import { buttonClass } from "../../ui/Button";
import { Notice } from "../../ui/States";
import { useConnections } from "../connections/queries";
import { useTrouble } from "../preview/trouble";

/** An app can ask for many. */
const MOST_NAMED = 3;

const TROUBLES = {
  errors: "The app ran into an error.",
  crash: "The app is not working.",
  obstacle: "The preview cannot run now.",
};

/** For when the preview, which says it itself, is out of sight. */
export function TroubleNotice({ project }: { project: string }) {
  const [trouble, route] = [useTrouble(project), useRoute()];
  if (!trouble) return null;
  const isBeside = route.screen === "project" && ["", "preview"].includes(route.tab);
  const show = (
    <a href={links.project(project, "preview")} className={buttonClass("plain", "h-7 px-2.5 text-xs")}>
      Show me
    </a>
  );
  return (
    <div className={isBeside ? "md:hidden" : ""}>
      <Notice tone={trouble === "obstacle" ? "warn" : "bad"} action={show}>
        {TROUBLES[trouble]}
      </Notice>
    </div>
  );
}

export function ForTheOwner({ project, owner }: { project: string; owner: string }) {
  const { connections = [], secret_requests: secrets = [] } = useConnections(project).data ?? {};
  const hosts = connections.filter(({ state }) => state === "requested");
  const wishes = [...secrets.map(({ name }) => `the secret ${name}`), ...hosts.map(({ host }) => `access to ${host}`)];
  if (wishes.length === 0) return null;
  const more = wishes.length > MOST_NAMED ? [`${wishes.length - MOST_NAMED} more`] : [];
  return (
    <Notice tone="info">
      This app needs {new Intl.ListFormat("en").format([...wishes.slice(0, MOST_NAMED), ...more])}. Only {owner}, who
      owns the project, can approve that.
    </Notice>
  );
}

export function ViewOnly({ owner }: { owner: string }) {
  return (
    <p className="mb-1.5 flex gap-2.5 rounded-xl bg-wash px-3.5 py-3 wrap-anywhere text-soft">
      <Eye className="mt-0.5" /> You can view this project, but not change it. To ask for changes here, have {owner}{" "}
      make you an editor.
    </p>
  );
}
