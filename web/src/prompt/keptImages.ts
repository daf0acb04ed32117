// Keeps this tab's unsent images through a reload. They are too large for the storage that has its text.
import type { Attachment } from "./images";

/** By the key of their prompt's draft. */
export type Unsent = Record<string, Attachment[] | undefined>;

const STORE = "unsent";
const TAB_KEY = "redstone-tab";
/** Nothing says that a tab has closed, so its images go by age. */
const KEPT_MS = 24 * 60 * 60 * 1000;

function thisTab(): string {
  const tab = sessionStorage.getItem(TAB_KEY) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(TAB_KEY, tab);
  return tab;
}

const database = new Promise<IDBDatabase>((resolve, reject) => {
  const opening = indexedDB.open("redstone-images");
  opening.addEventListener("upgradeneeded", () => opening.result.createObjectStore(STORE).createIndex("at", "at"));
  opening.addEventListener("success", () => resolve(opening.result));
  opening.addEventListener("error", () => reject(opening.error));
});

/** Where storage is full or forbidden it gives nothing, and the images are only in memory. */
async function inStore<T>(work: (store: IDBObjectStore) => IDBRequest<T>): Promise<T | undefined> {
  try {
    const transaction = (await database).transaction(STORE, "readwrite");
    const request = work(transaction.objectStore(STORE));
    return await new Promise((resolve) => {
      transaction.addEventListener("complete", () => resolve(request.result));
      transaction.addEventListener("abort", () => resolve(undefined));
    });
  } catch {
    return undefined;
  }
}

export async function keepImages(images: Unsent): Promise<void> {
  await inStore((store) => store.put({ at: Date.now(), images }, thisTab()));
}

export async function keptImages(): Promise<Unsent> {
  const kept = await inStore<{ images: Unsent } | undefined>((store) => {
    const old = store.index("at").getAllKeys(IDBKeyRange.upperBound(Date.now() - KEPT_MS));
    old.addEventListener("success", () => old.result.forEach((tab) => tab !== thisTab() && store.delete(tab)));
    return store.get(thisTab());
  });
  return kept?.images ?? {};
}
