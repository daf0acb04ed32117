// CodeMirror as a controlled component.
import { history } from "@codemirror/commands";
import { Annotation, Compartment, EditorState } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { useEffect, useEffectEvent, useRef } from "react";
import { extensionsFor } from "./editorSetup";

const fromOutside = Annotation.define<true>();
const undoHistory = new Compartment();

interface Props {
  path: string;
  text: string;
  onEdit: (text: string) => void;
  onSave: () => void;
}

export function Editor({ path, text, onEdit, onSave }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const edited = useEffectEvent(onEdit);
  const saved = useEffectEvent(onSave);
  const currentText = useEffectEvent(() => text);

  useEffect(() => {
    if (!host.current) return undefined;
    const save = () => {
      saved();
      return true;
    };
    const extensions = [
      extensionsFor(path),
      undoHistory.of(history()),
      keymap.of([{ key: "Mod-s", run: save }]),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((each) => each.annotation(fromOutside))) edited(state.doc.toString());
      }),
    ];
    // In a shadow root CodeMirror constructs its style sheet. Elsewhere it adds a <style>, which
    // the content security policy forbids.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const editor = new EditorView({
      root,
      parent: root,
      state: EditorState.create({ doc: currentText(), extensions }),
    });
    view.current = editor;
    return () => editor.destroy();
  }, [path]);

  useEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.eq(editor.state.toText(text))) return;
    const insert = editor.state.toText(text);
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert },
      selection: { anchor: Math.min(editor.state.selection.main.head, insert.length) },
      annotations: fromOutside.of(true),
      // The steps that Ctrl+Z would take back were made to another text, so the history starts again.
      effects: undoHistory.reconfigure([]),
    });
    editor.dispatch({ effects: undoHistory.reconfigure(history()) });
  }, [text]);

  return <div ref={host} className="min-h-0 flex-1" />;
}
