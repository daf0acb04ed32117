// Hands the browser a file to save.

export function download(path: string, content: BlobPart): void {
  // With any other type, a browser could open a project's file as a page of the console's origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: path.slice(path.lastIndexOf("/") + 1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
