// The owner's say on whether a file is secret, whatever its name.
import { useMutation } from "@tanstack/react-query";
import { api, at } from "../api/client";
import { refreshFiles } from "../api/queries";
import { forgetDiscarded } from "../discarded";
import { confirm } from "../ui/Confirm";
import { toast } from "../ui/Toasts";

export const SECRET_MEANS =
  "The app still gets it when it runs. Visitors cannot download it, and it is left out of what the model sees, of snapshots and of exports. You cannot open or edit it either, until you make it ordinary again under Connections. If the model or a visitor may have seen a key in it, change that key.";

const ORDINARY_MEANS =
  "You can then open and edit it under Code. The model can read it too, snapshots and exports hold it, and visitors of the preview may be able to download it. Do this only if it holds no keys or passwords.";

export async function setSecret(project: string, path: string, secret: boolean): Promise<void> {
  await api.POST("/projects/{project}/secret-file", { ...at({ project }), body: { path, secret } });
  if (secret) forgetDiscarded((edit) => edit.project === project && edit.path === path);
  await refreshFiles(project);
  toast(secret ? `${path} is now a secret file, under Connections.` : `${path} is now an ordinary file, under Code.`);
}

/** Asks first. */
export const useSecretSwitch = (project: string) =>
  useMutation({
    mutationFn: async ({ path, secret }: { path: string; secret: boolean }) => {
      const question = secret
        ? { title: `Make ${path} secret?`, description: SECRET_MEANS, verb: "Make it secret" }
        : { title: `Make ${path} an ordinary file?`, description: ORDINARY_MEANS, verb: "Make it ordinary" };
      if (await confirm(question)) await setSecret(project, path, secret);
    },
  });
