// A file's bytes as the text that the editor shows.

export const MAX_EDITABLE_BYTES = 2 << 20;

export interface Text {
  /** With `\n` between its lines. Absent if the file is not text, or is too large to edit. */
  text?: string;
  hasCrLf?: boolean;
}

export function textIn(bytes: ArrayBuffer): Text {
  try {
    const raw = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    const hasCrLf = raw.includes("\r\n") && !/(?<!\r)\n/.test(raw);
    return raw.includes("\0") ? {} : { hasCrLf, text: hasCrLf ? raw.replaceAll("\r\n", "\n") : raw };
  } catch {
    return {};
  }
}
