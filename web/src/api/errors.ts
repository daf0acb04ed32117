// The one shape in which a call fails.
import type { Failure } from "./types";

export class ApiError extends Error {
  readonly code: string;

  constructor({ code, message }: Failure) {
    super(message);
    this.code = code;
  }
}

export const hasCode = (error: unknown, code: string): boolean => error instanceof ApiError && error.code === code;

export const unreachable = (): ApiError =>
  new ApiError({ code: "UNAVAILABLE", message: "Redstone does not answer. Check your connection and try again." });

export async function errorIn(response: Response): Promise<ApiError> {
  const body: { error?: Failure } | null = await response.json().catch(() => null);
  if (body?.error) return new ApiError(body.error);
  // A reverse proxy answers in its own words.
  if (response.status >= 500) return unreachable();
  return new ApiError({ code: "HTTP", message: `The server answered with status ${response.status}.` });
}
