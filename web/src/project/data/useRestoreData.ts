// Takes an app's data back to a snapshot, after saying what that discards.
import { useMutation } from "@tanstack/react-query";
import { api } from "../../api/client";
import type { DataSnapshot } from "../../api/types";
import { dateAndTime, relative } from "../../format";
import { confirm } from "../../ui/Confirm";
import { toast } from "../../ui/Toasts";
import { nameOf, dataChanged, type Whose } from "./queries";

export const SAVED_FIRST = "The present data is saved as a snapshot first, so you can get it back.";

export const useRestoreData = (whose: Whose) =>
  useMutation({
    mutationFn: async ({ id: snapshot, created_at }: DataSnapshot) => {
      const agrees = await confirm({
        title: `Take ${nameOf(whose)} back?`,
        description: `All that was added, changed or uploaded since ${dateAndTime(created_at)} (${relative(created_at)}) is discarded. ${SAVED_FIRST}`,
        verb: "Take the data back",
      });
      if (!agrees) return;
      const { project, published } = whose;
      await api.POST("/projects/{project}/data/snapshots/{snapshot}/restore", {
        params: { path: { project, snapshot } },
        body: { published },
      });
      toast(`The data is as it was on ${dateAndTime(created_at)}.`);
      await dataChanged(whose);
    },
  });
