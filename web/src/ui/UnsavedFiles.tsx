// Edits that are about to be lost, each with a way to keep it.
import { Download } from "lucide-react";
import { download } from "../download";
import { fileKey, type UnsavedFile } from "../drafts";
import { Button } from "./Button";
import { Row, Rows } from "./Section";

export function UnsavedFiles({ files }: { files: UnsavedFile[] }) {
  return (
    <Rows>
      {files.map(({ project, path, text }) => (
        <Row key={fileKey(project, path)} title={<code className="text-xs">{path}</code>}>
          <Button isSmall icon={Download} onClick={() => download(path, text)}>
            Download
          </Button>
        </Row>
      ))}
    </Rows>
  );
}
