// The switch between the preview's and the published app's side of one place.
import { links } from "../route";
import { Switch } from "../ui/Choices";
import { useApp } from "./published/queries";
import { useRights } from "./role";

export function Sides({ project, place, published }: { project: string; place: string; published: boolean }) {
  const [wasPublished, { isOwner }] = [useApp(project).data?.was_published, useRights(project)];
  if (!published && !(isOwner && wasPublished)) return null;
  const sides = [
    { label: "For the preview", href: links.project(project, place), isCurrent: !published },
    { label: "For the published app", href: links.project(project, place, "published"), isCurrent: published },
  ];
  return <Switch label="Preview or published app" pages={sides} />;
}
