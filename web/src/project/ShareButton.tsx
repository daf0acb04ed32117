// The one place where a project is opened to others: its members, and links to its preview.
import { UsersRound } from "lucide-react";
import { useState } from "react";
import type { ProjectDetails } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Members } from "./members/Members";
import { PreviewLinks } from "./preview/Share";
import { useRights } from "./role";

export function ShareButton({ project }: { project: ProjectDetails }) {
  const [[isOpen, setOpen], { isOwner }] = [useState(false), useRights(project.id)];
  return (
    <>
      <Button icon={UsersRound} aria-label="Share" className="max-sm:px-2" onClick={() => setOpen(true)}>
        <span className="max-sm:hidden">Share</span>
      </Button>
      {isOpen && (
        <Dialog isRoomy title={`Share ${project.name}`} onClose={() => setOpen(false)}>
          <div className="flex flex-col gap-5 *:border-t *:pt-4 [&>section>div>div>h2]:text-sm">
            <Members project={project} />
            {isOwner && <PreviewLinks project={project.id} />}
          </div>
        </Dialog>
      )}
    </>
  );
}
