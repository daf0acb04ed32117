// Shows a project's image. SVG can hold a script, so it opens as text instead.
import { useQuery } from "@tanstack/react-query";
import type { FileEntry } from "../../api/types";
import { Loaded } from "../../ui/States";
import { readFile } from "../content";

export const isPicture = (path: string): boolean => /\.(png|jpe?g|gif|webp|avif|ico)$/i.test(path);

export function Picture({ project, entry: { path, hash } }: { project: string; entry: FileEntry }) {
  const query = useQuery({
    queryKey: ["project", project, "picture", hash],
    queryFn: () => readFile(project, path),
    staleTime: Infinity,
    gcTime: 0,
  });
  const show = (bytes: ArrayBuffer) => (image: HTMLImageElement | null) => {
    // A browser tells the raster formats apart by their content.
    const url = URL.createObjectURL(new Blob([bytes], { type: "image/png" }));
    image?.setAttribute("src", url);
    return () => URL.revokeObjectURL(url);
  };
  return (
    <div className="dots flex min-h-0 flex-1 p-6">
      <Loaded query={query}>{({ bytes }) => <img ref={show(bytes)} alt={path} className="m-auto max-h-full" />}</Loaded>
    </div>
  );
}
