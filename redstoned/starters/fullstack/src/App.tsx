import { parseResponse } from "hono/client";
import { useEffect, useState, type SubmitEvent } from "react";
import type { Schema } from "../server/schema";
import { api } from "./api";

export default function App() {
  const [notes, setNotes] = useState<Schema["notes"][]>();
  const [text, setText] = useState("");
  const [saving, setSaving] = useState(false);
  const [problem, setProblem] = useState("");

  useEffect(() => {
    parseResponse(api.notes.$get()).then(setNotes, () => setProblem("The notes could not be loaded."));
  }, []);

  async function add(event: SubmitEvent) {
    event.preventDefault();
    setSaving(true);
    try {
      await parseResponse(api.notes.$post({ json: { text } }));
      setText("");
      setProblem("");
      setNotes(await parseResponse(api.notes.$get()));
    } catch {
      setProblem("The server did not answer as it should. Try again.");
    }
    setSaving(false);
  }

  return (
    <main className="min-h-screen bg-stone-50 px-6 py-16 text-stone-900 antialiased dark:bg-stone-950 dark:text-stone-50">
      <div className="mx-auto max-w-xl">
        <img src="/favicon.svg" alt="" className="mx-auto size-14" />
        <h1 className="mt-6 text-center text-4xl font-semibold tracking-tight">Your app starts here</h1>
        <p className="mt-4 text-center text-lg text-stone-600 dark:text-stone-400">
          It has a server and a database. Add a note, and it will still be here tomorrow.
        </p>
        <form onSubmit={add} className="mt-10 flex gap-3">
          <input
            aria-label="Note"
            placeholder="Write a note"
            maxLength={1000}
            value={text}
            readOnly={saving}
            onChange={(event) => setText(event.target.value)}
            className="min-w-0 flex-1 rounded-xl bg-white px-4 py-3 ring-1 ring-stone-900/15 outline-rose-600 dark:bg-white/5 dark:ring-white/15"
          />
          <button
            disabled={saving || !text.trim()}
            className="rounded-xl bg-rose-600 px-6 font-medium text-white outline-offset-2 transition enabled:hover:bg-rose-700 disabled:opacity-50"
          >
            Add
          </button>
        </form>
        {problem && <p role="alert" className="mt-4 text-rose-700 dark:text-rose-400">{problem}</p>}
        {notes?.length === 0 && <p className="mt-10 text-center text-stone-600 dark:text-stone-400">No notes yet.</p>}
        <ul className="mt-8 space-y-3">
          {notes?.map((note) => (
            <li key={note.id} className="rounded-xl bg-white p-4 ring-1 ring-stone-900/5 dark:bg-white/5 dark:ring-white/10">
              <p className="wrap-anywhere">{note.text}</p>
              <p className="mt-1 text-sm text-stone-600 dark:text-stone-400">
                {note.author}, {new Date(note.created_at).toLocaleString()}
              </p>
            </li>
          ))}
        </ul>
      </div>
    </main>
  );
}
