// Where a published app sends a visitor to be signed in. The server says where they go next, never the address.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Lock } from "lucide-react";
import { useEffect } from "react";
import { answer, api } from "../api/client";
import { hasCode } from "../api/errors";
import type { User } from "../api/types";
import { useTitle } from "../ui/Bits";
import { Button, buttonClass } from "../ui/Button";
import { Empty, Loading, Problem } from "../ui/States";
import { askWhoNextTime } from "./provider";

const query = new URLSearchParams(location.search);

export const appToEnter =
  location.pathname === "/app-sign-in" ? { host: query.get("host") ?? "", state: query.get("state") ?? "" } : undefined;

export function AppSignIn({ user, host, state }: { user: User; host: string; state: string }) {
  useTitle("Sign in");
  const { data, error, refetch } = useQuery({
    queryKey: ["app-ticket"],
    queryFn: () => answer(api.POST("/app-tickets", { body: { host, state } })),
    staleTime: Infinity,
  });
  useEffect(() => {
    if (data) location.replace(data.url);
  }, [data]);
  const changeUser = useMutation({
    mutationFn: () => api.DELETE("/session"),
    onSuccess: () => {
      askWhoNextTime();
      location.reload();
    },
  });

  if (!error) return <Loading />;
  if (!hasCode(error, "NOT_FOUND")) return <Problem error={error} retry={refetch} />;
  const ways = (
    <>
      <Button isBusy={changeUser.isPending} onClick={() => changeUser.mutate()}>
        Sign in as someone else
      </Button>
      <a href="/" className={buttonClass("quiet")}>
        Go to your projects
      </a>
    </>
  );
  return (
    <Empty icon={Lock} title="You cannot open this app" action={ways}>
      It is not shared with you, or it is no longer published. You are signed in as {user.name}. Ask its owner to open
      it to the team.
    </Empty>
  );
}
