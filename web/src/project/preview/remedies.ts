// For each cause of a preview's failure: what to call it, and what would mend it.

export interface Remedy {
  title: string;
  /** Said in place of the server's first line. */
  advice?: string;
  /** What to ask the agent. Only where the project's code is at fault, since a task costs time and money. */
  prompt?: string;
  place?: "set-up" | "data" | "previews";
}

const REMEDIES: Record<string, Remedy | undefined> = {
  app: { title: "The app is not working", prompt: "The app does not start. Fix it.", place: "set-up" },
  packages: {
    title: "The app's packages could not be installed",
    prompt: "The app's packages do not install. Fix that.",
    place: "set-up",
  },
  migration: {
    title: "A change to the database failed",
    advice: "The app's data is safe, as it was before the change.",
    prompt: "The app's migrations fail. Fix them.",
  },
  memory: {
    title: "The app ran out of memory",
    advice: "It used more than an app may have here. If that happens again, ask an admin to allow more.",
  },
  data: {
    title: "The app's data is full",
    advice: "What it has is safe. Delete files or rows that you do not need, or ask an admin for more space.",
    place: "data",
  },
  disk: {
    title: "The server is out of disk space",
    advice: "Nothing is wrong with your app. Ask whoever runs this Redstone to free some space.",
  },
  limit: { title: "The preview reached a limit" },
  previews: {
    title: "Too many previews are running",
    advice: "Nothing is wrong with this app. Another preview must stop first, or an admin can allow more.",
    place: "previews",
  },
};

const SERVER: Remedy = { title: "Redstone could not start the preview" };

export const remedyFor = (cause: string): Remedy => REMEDIES[cause] ?? SERVER;

/** The cause of a start that was refused, which leaves no failed preview to give one. */
export function causeOfRefusal(code: string, message: string): string {
  if (code === "QUOTA_EXCEEDED" && message.includes("live previews")) return "previews";
  if (["QUOTA_EXCEEDED", "LIMIT_EXCEEDED", "RATE_LIMITED"].includes(code)) return "limit";
  if (["INSTALL_FAILED", "INVALID_MANIFEST"].includes(code)) return "packages";
  if (code === "DISK_FULL") return "disk";
  return code === "PREVIEW_FAILED" ? "app" : "server";
}
