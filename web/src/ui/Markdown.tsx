// A model's Markdown as React elements. No HTML string is ever made, and no image is loaded (U5).
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { Fragment, memo, type ReactNode } from "react";

const render = (tokens: Token[] = []): ReactNode =>
  tokens.map((token, index) => <Fragment key={index}>{element(token as MarkedToken)}</Fragment>);

/** A label could hide where a link leads, so the host is shown beside it. */
function link({ href, tokens, text }: Tokens.Link): ReactNode {
  const url = URL.parse(href);
  if (!url || !["http:", "https:"].includes(url.protocol)) return render(tokens);
  return (
    <a
      href={url.href}
      title={url.href}
      target="_blank"
      rel="noopener noreferrer"
      className="text-accent underline underline-offset-2"
    >
      {render(tokens)}
      {text !== href && ` (${url.host})`}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): ReactNode {
  return (
    <table className="block overflow-x-auto">
      <tbody>
        {[header, ...rows].map((cells, row) => (
          <tr key={row} className="first:font-semibold">
            {cells.map((cell, column) => (
              <td key={column} className="border px-2 py-1 wrap-normal">
                {render(cell.tokens)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function element(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "paragraph":
      return <p>{render(token.tokens)}</p>;
    case "heading":
      return <p className="font-semibold">{render(token.tokens)}</p>;
    case "blockquote":
      return <blockquote className="border-l-2 pl-3 text-soft">{render(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? (
        <ol start={token.start || 1} className="list-decimal space-y-1 pl-5 marker:text-faint">
          {render(token.items)}
        </ol>
      ) : (
        <ul className="list-disc space-y-1 pl-5 marker:text-edge">{render(token.items)}</ul>
      );
    case "list_item":
      return <li>{render(token.tokens)}</li>;
    case "code":
      return <pre className="overflow-x-auto rounded-lg bg-wash p-3 text-xs">{token.text}</pre>;
    case "codespan":
      return <code className="rounded bg-wash px-1 py-0.5 text-[0.9em]">{token.text}</code>;
    case "strong":
      return <strong className="font-semibold">{render(token.tokens)}</strong>;
    case "em":
      return <em>{render(token.tokens)}</em>;
    case "del":
      return <del>{render(token.tokens)}</del>;
    case "link":
      return link(token);
    case "table":
      return table(token);
    case "text":
      return token.tokens ? render(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.raw;
  }
}

/** The lexer recurses on nesting, so a text that is made for it can overflow the stack. */
function tokensOf(text: string): Token[] {
  try {
    return Lexer.lex(text);
  } catch {
    return [{ type: "text", raw: text, text }];
  }
}

export const Markdown = memo(({ text }: { text: string }) => (
  <div className="space-y-2.5 leading-relaxed wrap-anywhere">{render(tokensOf(text))}</div>
));
