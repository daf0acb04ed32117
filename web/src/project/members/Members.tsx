// Who works in a project: adding and removing members, leaving, and handing the project over.
import { useMutation } from "@tanstack/react-query";
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { answer, api, at } from "../../api/client";
import { refresh, SHOWN_IN_PLACE, useSession } from "../../api/queries";
import type { Member, ProjectDetails } from "../../api/types";
import { go, links } from "../../route";
import { Badge } from "../../ui/Bits";
import { Button, IconButton } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { fieldsOf } from "../../ui/forms";
import { Row, Rows, Section } from "../../ui/Section";
import { ErrorNotice, Loaded, Notice } from "../../ui/States";
import { useMembers } from "./queries";

const ROLES: Record<string, string> = { viewer: "Viewer", editor: "Editor", owner: "Owner" };
const EDITORS_READ_SECRETS =
  "An editor's code can read the preview's unbound secrets: its secret files, and every secret that is not bound to a host.";

async function setRole(project: string, user: string, role: string) {
  await api.POST("/projects/{project}/members", { ...at({ project }), body: { user, role } });
  await refresh("project", project, "members");
}

async function handOver({ id: project, name }: ProjectDetails, user: string) {
  const description = `${user} gets its secrets, hosts, git token and data, and it counts towards their quota. The published app stays live. You become an editor, and your preview links stop working. Only ${user} can hand it back.`;
  if (!(await confirm({ title: `Hand ${name} over to ${user}?`, description, verb: "Hand over" }))) return;
  await answer(api.POST("/projects/{project}/owner", { ...at({ project }), body: { user } }));
  await Promise.all([refresh("project", project), refresh("projects")]);
}

async function changeRole(project: ProjectDetails, user: string, role: string) {
  if (role === "owner") return handOver(project, user);
  const question = { title: `Make ${user} an editor?`, description: EDITORS_READ_SECRETS, verb: "Make editor" };
  if (role === "viewer" || (await confirm(question))) await setRole(project.id, user, role);
}

async function remove(project: string, { id: user, name }: Member) {
  const description = "All that they have open in this project closes, and their tasks stop. Their edits stay.";
  if (!(await confirm({ title: `Remove ${name}?`, description, verb: "Remove" }))) return;
  await api.DELETE("/projects/{project}/members/{user}", at({ project, user }));
  await refresh("project", project);
}

async function leave({ id: project, name, owner }: ProjectDetails, user: string) {
  const description = `Your tasks in it stop, and only ${owner} can add you again.`;
  if (!(await confirm({ title: `Leave ${name}?`, description, verb: "Leave" }))) return;
  await api.DELETE("/projects/{project}/members/{user}", at({ project, user }));
  go(links.home);
  await refresh("projects");
}

function Person({ project, member }: { project: ProjectDetails; member: Member }) {
  const { id, name, role, disabled } = member;
  const isMe = useSession().data?.id === id;
  const isManaged = project.role === "owner" && role !== "owner";
  const change = useMutation({ mutationFn: (work: () => Promise<void>) => work(), meta: SHOWN_IN_PLACE });
  return (
    <Row title={isMe ? `${name} (you)` : name} detail={<ErrorNotice error={change.error} />}>
      {disabled && <Badge tone="warn">Disabled</Badge>}
      {!isManaged && <span className="text-soft">{ROLES[role]}</span>}
      {isManaged && (
        <>
          <select
            aria-label={`Role of ${name}`}
            value={role}
            onChange={({ target: { value } }) => change.mutate(() => changeRole(project, name, value))}
            className="field h-8 w-auto"
          >
            <option value="viewer">Viewer</option>
            <option value="editor">Editor</option>
            <option value="owner">Hand over…</option>
          </select>
          <IconButton label={`Remove ${name}`} icon={X} onClick={() => change.mutate(() => remove(project.id, member))} />
        </>
      )}
      {isMe && role !== "owner" && (
        <Button isSmall onClick={() => change.mutate(() => leave(project, id))}>
          Leave
        </Button>
      )}
    </Row>
  );
}

function AddMember({ project }: { project: string }) {
  const [role, chooseRole] = useState("viewer");
  const add = useMutation({ mutationFn: (user: string) => setRole(project, user, role), meta: SHOWN_IN_PLACE });
  return (
    <form
      className="flex flex-col gap-2"
      onSubmit={(event) => {
        const form = event.currentTarget;
        add.mutate(fieldsOf(event).text("user"), {
          onSuccess: () => {
            form.reset();
            chooseRole("viewer");
          },
        });
      }}
    >
      <div className="flex gap-2">
        <input
          name="user"
          required
          aria-label="User name"
          placeholder="A colleague's user name"
          autoComplete="off"
          autoCapitalize="none"
          spellCheck={false}
          className="field h-8 min-w-0 flex-1"
        />
        <select
          name="role"
          aria-label="Role"
          value={role}
          onChange={(event) => chooseRole(event.target.value)}
          className="field h-8 w-auto"
        >
          <option value="viewer">Viewer</option>
          <option value="editor">Editor</option>
        </select>
        <Button type="submit" look="strong" icon={Plus} isBusy={add.isPending}>
          Add
        </Button>
      </div>
      {role === "editor" && <Notice tone="warn">{EDITORS_READ_SECRETS}</Notice>}
      <ErrorNotice error={add.error} />
    </form>
  );
}

export function Members({ project }: { project: ProjectDetails }) {
  const members = useMembers(project.id);
  return (
    <Section
      title="Members"
      description="A viewer sees the preview, the code and the chat. An editor also edits and runs tasks. Only the owner publishes, and manages secrets, hosts and members."
    >
      {project.role === "owner" && <AddMember project={project.id} />}
      <Loaded query={members}>
        {(all) => (
          <Rows>
            {all.map((member) => (
              <Person key={member.id} project={project} member={member} />
            ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}
