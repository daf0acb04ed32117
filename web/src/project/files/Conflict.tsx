// What is offered when a file was changed, moved or deleted under edits that are not saved.
import { useFiles } from "../../api/queries";
import { fileKey, setDraft, type UnsavedFile } from "../../drafts";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/States";
import { useLastEditor } from "../members/useTogether";
import { Comparison } from "./Comparison";
import { discardEdits, openEdits } from "./edits";

interface Props {
  mine: UnsavedFile;
  /** Absent if the file is not text. */
  savedText?: string;
  onOverwrite: () => void;
}

export function Conflict({ mine, savedText, onOverwrite }: Props) {
  const { project, path, base } = mine;
  const files = useFiles(project).data ?? [];
  const who = useLastEditor(project, path);
  const present = files.find((file) => file.path === path);
  const moved = present || !base ? undefined : files.find((file) => file.hash === base);
  const follow = (destination: string) => {
    setDraft(fileKey(project, path), undefined);
    openEdits({ ...mine, path: destination }, base);
  };

  let story = `${who ? `${who} moved or deleted this file` : "This file was moved or deleted"} while you were editing it. Your edits are still here, but not saved.`;
  if (moved) story = `This file seems to have moved to ${moved.path} while you were editing it.`;
  if (present) {
    story = present.secret
      ? "This file was made secret while you were editing it. To save your edits, its owner must make it ordinary, under Connections."
      : `${who ? `${who} changed this file` : "This file was changed"} while you were editing it. Whichever version you keep, the other stays under Earlier versions.`;
  }
  const choices = (
    <>
      <Button isSmall onClick={() => discardEdits(project, path)}>
        Discard mine
      </Button>
      {!present?.secret && (
        <Button isSmall onClick={onOverwrite}>
          {present ? "Save mine anyway" : "Save mine here"}
        </Button>
      )}
      {moved && (
        <Button isSmall look="strong" onClick={() => follow(moved.path)}>
          Move my edits there
        </Button>
      )}
    </>
  );
  return (
    <>
      <div className="border-y p-1.5">
        <Notice tone="warn" action={choices}>
          {story}
        </Notice>
      </div>
      {present && !present.secret && savedText !== undefined && (
        <div tabIndex={0} className="max-h-[40%] shrink-0 overflow-y-auto -outline-offset-2">
          <Comparison labels={[who ? `Saved by ${who}` : "Saved in the meantime", "Yours, not saved"]} left={savedText} right={mine.text} />
        </div>
      )}
    </>
  );
}
