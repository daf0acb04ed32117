// CodeMirror as a controlled component. A file's undo history and place are remembered while it is out of sight.
import { history, historyField } from "@codemirror/commands";
import { Annotation, Compartment, EditorState, type StateEffect } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { useEffect, useEffectEvent, useRef } from "react";
import { fileKey } from "../../drafts";
import { recall, remember, useRemembered } from "../../remembered";
import { extensionsFor } from "./editorSetup";
import { lineKey } from "./Search";

const fromOutside = Annotation.define<true>();
const undoHistory = new Compartment();
const WITH_HISTORY = { history: historyField };

interface Props {
  project: string;
  path: string;
  text: string;
  isReadOnly: boolean;
  onEdit: (text: string) => void;
}

/** The smallest one change between two texts, so that the cursor and the scrolling stay where they are. */
function changeBetween(before: string, after: string) {
  const shorter = Math.min(before.length, after.length);
  let [from, tail] = [0, 0];
  while (from < shorter && before[from] === after[from]) from++;
  while (from + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { from, to: before.length - tail, insert: after.slice(from, after.length - tail) };
}

export function Editor({ project, path, text, isReadOnly, onEdit }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const edited = useEffectEvent(onEdit);
  const currentText = useEffectEvent(() => text);
  const [line, setLine] = useRemembered(lineKey(project, path), 0);

  useEffect(() => {
    if (!host.current) return undefined;
    const [stateKey, scrollKey] = ["editor", "editor's scroll"].map((what) => `${what}:${fileKey(project, path)}`);
    const extensions = [
      extensionsFor(path, isReadOnly),
      undoHistory.of(history()),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        remember(stateKey, state);
        if (docChanged && !transactions.some((each) => each.annotation(fromOutside))) edited(state.doc.toString());
      }),
      EditorView.domEventObservers({ scroll: (_, editor) => remember(scrollKey, editor.scrollSnapshot()) }),
    ];
    const [doc, left] = [currentText(), recall<EditorState>(stateKey)];
    const isAsLeft = left?.doc.toString() === doc;
    // In a shadow root CodeMirror constructs its style sheet. Elsewhere it adds a <style>, which
    // the content security policy forbids.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const editor = new EditorView({
      root,
      parent: root,
      state: isAsLeft
        ? EditorState.fromJSON(left.toJSON(WITH_HISTORY), { extensions }, WITH_HISTORY)
        : EditorState.create({ doc, extensions }),
      scrollTo: isAsLeft ? recall<StateEffect<unknown>>(scrollKey) : undefined,
    });
    view.current = editor;
    return () => editor.destroy();
  }, [project, path, isReadOnly]);

  useEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.eq(editor.state.toText(text))) return;
    editor.dispatch({
      changes: changeBetween(editor.state.doc.toString(), text),
      annotations: fromOutside.of(true),
      // The steps that Ctrl+Z would take back were made to another text, so the history starts again.
      effects: undoHistory.reconfigure([]),
    });
    editor.dispatch({ effects: undoHistory.reconfigure(history()) });
  }, [text]);

  const lineIsShown = useEffectEvent(() => setLine(0));
  useEffect(() => {
    const editor = view.current;
    if (!editor || line === 0) return;
    const { from } = editor.state.doc.line(Math.min(line, editor.state.doc.lines));
    editor.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
    editor.focus();
    lineIsShown();
  }, [line]);

  return <div ref={host} className="min-h-0 flex-1" />;
}
