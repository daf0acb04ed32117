// What an upload asks before it replaces files, and what it says of those that failed.
import { count } from "../../format";
import { Button } from "../../ui/Button";
import { PathList } from "../../ui/Confirm";
import { Dialog } from "../../ui/Dialog";
import { firstOf } from "./paths";
import { endUpload, useUpload } from "./uploads";

const SHOWN_FAILURES = 100;

export function UploadDialogs({ project }: { project: string }) {
  const upload = useUpload(project);
  if (upload.stage === "asking") {
    const { taken, total, answer } = upload;
    const them = taken.length === 1 ? "it" : "them";
    return (
      <Dialog
        key="asking"
        title={`Replace ${count(taken.length, "file")} that the project has?`}
        description="What is replaced stays under Earlier versions, so you can bring it back."
        onClose={() => answer("cancel")}
      >
        <PathList paths={firstOf(taken)} />
        <div className="flex flex-wrap justify-end gap-2">
          <Button onClick={() => answer("cancel")}>Cancel</Button>
          {taken.length < total && <Button onClick={() => answer("skip")}>Skip {them}, upload the rest</Button>}
          <Button look="primary" onClick={() => answer("replace")}>
            Replace {them}
          </Button>
        </div>
      </Dialog>
    );
  }
  if (upload.stage !== "failed") return null;
  const [{ summary, failures, retry }, close] = [upload, () => endUpload(project)];
  return (
    <Dialog key="failed" title={`${count(failures.length, "file")} could not be uploaded`} description={summary} onClose={close}>
      <ul tabIndex={0} className="max-h-64 divide-y overflow-y-auto rounded-lg border wrap-anywhere">
        {failures.slice(0, SHOWN_FAILURES).map(({ path, reason }) => (
          <li key={path} className="px-3 py-2">
            <code className="block text-xs font-medium">{path}</code>
            <span className="text-xs text-soft">{reason}</span>
          </li>
        ))}
        {failures.length > SHOWN_FAILURES && <li className="px-3 py-2">and {failures.length - SHOWN_FAILURES} more</li>}
      </ul>
      <div className="flex justify-end gap-2">
        <Button onClick={retry}>Try again</Button>
        <Button look="strong" onClick={close}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}
