// The trip to the single sign-on provider and back.
import { useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";

const TRIP = "redstone-sign-on";
const ASK_AGAIN = "redstone-ask-again";

export const SIGN_ON_PAGE = "/sign-on";

/** Where this tab goes afterwards, if it worked and if not. A tab that has neither was opened for the trip. */
export interface Trip {
  next?: string;
  back?: string;
}

export const useSignInOptions = () => useQuery({ queryKey: ["sign-in"], queryFn: () => answer(api.GET("/sign-in")) });

export const here = (): string => location.pathname + location.search + location.hash;

/** Or else the provider would sign the same person in again without a word. */
export const askWhoNextTime = (): void => localStorage.setItem(ASK_AGAIN, "yes");

export const storedTrip = (): Trip => JSON.parse(sessionStorage.getItem(TRIP) ?? '{"next": "/", "back": "/"}');

/** Anyone can write a link that names a place. Not even the API is one: the way there would carry the session. */
const ownPage = (place?: string) => (place === undefined || /^\/(app-sign-in)?([?#]|$)/.test(place) ? place : "/");

export function keepTrip({ next, back }: Trip): void {
  sessionStorage.setItem(TRIP, JSON.stringify({ next: ownPage(next), back: ownPage(back) }));
}

/** The provider's page. With an invitation's code, that account is linked to whoever signs in there. */
export async function beginSignOn(invite = ""): Promise<string> {
  const ask_again = localStorage.getItem(ASK_AGAIN) !== null;
  return (await answer(api.POST("/sign-on", { body: { invite, ask_again } }))).url;
}

export async function finishSignOn(query: URLSearchParams): Promise<void> {
  const [state, code, iss, error] = ["state", "code", "iss", "error"].map((name) => query.get(name) ?? "");
  askWhoNextTime();
  await answer(api.POST("/sign-on/finish", { body: { state, code, iss, error } }));
  localStorage.removeItem(ASK_AGAIN);
}
