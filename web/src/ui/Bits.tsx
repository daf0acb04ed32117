// Small pieces that every screen uses.
import { Check, Copy } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { relative } from "../format";
import { Button } from "./Button";

export const Mark = ({ className = "size-6" }: { className?: string }) => (
  <img src="/favicon.svg" alt="" className={className} />
);

const TONES = {
  plain: "bg-wash text-soft",
  good: "bg-good/10 text-good",
  warn: "bg-warn/10 text-warn",
  bad: "bg-bad/10 text-bad",
};

export function Badge({ tone = "plain", children }: { tone?: keyof typeof TONES; children: ReactNode }) {
  return (
    <span
      className={`inline-flex h-5.5 shrink-0 items-center gap-1 rounded-md px-1.5 text-xs font-medium whitespace-nowrap [&>svg]:size-3 [&>svg]:stroke-[2.5] ${TONES[tone]}`}
    >
      {children}
    </span>
  );
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {relative(at)}
    </time>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: ReactNode; children: ReactNode }) {
  return (
    <label className="flex min-w-0 flex-col gap-1.5">
      <span className="font-medium">{label}</span>
      {children}
      {hint && <span className="text-xs text-faint">{hint}</span>}
    </label>
  );
}

export function CopyField({ label, value }: { label: string; value: string }) {
  const input = useRef<HTMLInputElement>(null);
  const [copied, setCopied] = useState("");
  const copy = async () => {
    input.current?.select();
    // Plain HTTP on a network has no clipboard API.
    if (isSecureContext) await navigator.clipboard.writeText(value);
    else document.execCommand("copy");
    setCopied(value);
  };
  return (
    <div className="flex items-center gap-2">
      <input ref={input} readOnly aria-label={label} value={value} className="field h-8 font-mono text-xs" />
      <Button icon={copied === value ? Check : Copy} onClick={copy}>
        {copied === value ? "Copied" : "Copy"}
      </Button>
    </div>
  );
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title ? `${title} · Redstone` : "Redstone";
  }, [title]);
}
