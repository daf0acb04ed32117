// The model that everyone's tasks use. Anyone can test it, and an admin can change it.
import { useMutation, useQuery } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { refresh, useServer } from "../api/queries";
import type { ModelReport, User } from "../api/types";
import { plain } from "../format";
import { ownModel } from "../model";
import { placeBeforeSettings } from "../route";
import { useStore } from "../store";
import { Button, buttonClass } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { Section } from "../ui/Section";
import { Loaded, Notice } from "../ui/States";
import { FORGOTTEN } from "./adminQueries";
import { ModelForm } from "./ModelForm";
import { Current, useTest, Verdict } from "./ModelParts";

function Tested({ provider, model, firstReport }: { provider: string; model: string; firstReport?: ModelReport }) {
  const [own, test] = [useStore(ownModel), useTest()];
  return (
    <>
      <Current provider={provider} model={model} isInUse={!own}>
        <Button isSmall icon={PlugZap} isBusy={test.isPending} onClick={() => test.mutate(undefined)}>
          Test
        </Button>
      </Current>
      <Verdict report={test.isIdle ? firstReport : test.data} error={test.error} />
    </>
  );
}

function ForMembers() {
  return (
    <Loaded query={useServer()}>
      {({ provider, model }) =>
        model ? (
          <Tested provider={provider} model={model} />
        ) : (
          <Notice tone="info">None is set up yet. Ask an admin to do that, or use a key of your own.</Notice>
        )
      }
    </Loaded>
  );
}

function ForAdmins() {
  const query = useQuery({
    queryKey: ["server", "model"],
    queryFn: () => answer(api.GET("/server/model")),
    ...FORGOTTEN,
  });
  const [isChanging, setChanging] = useState(false);
  const [report, setReport] = useState<ModelReport>();
  const remove = useMutation({
    mutationFn: async () => {
      const description = "Its key is forgotten. Until another is set up, a task needs a key of the user's own.";
      if (!(await confirm({ title: "Remove the model?", description, verb: "Remove" }))) return;
      await api.DELETE("/server/model");
      await refresh("server");
    },
  });
  const saved = (tested?: ModelReport) => {
    setReport(tested);
    setChanging(false);
  };
  return (
    <Loaded query={query}>
      {(current) => {
        if (current.source === "none") return <ModelForm current={current} onSaved={saved} />;
        if (isChanging) return <ModelForm current={current} onSaved={saved} onCancel={() => setChanging(false)} />;
        return (
          <>
            <Tested provider={current.provider} model={current.model} firstReport={report} />
            {current.problem && <Notice tone="warn">{plain(current.problem)}</Notice>}
            {current.source === "file" ? (
              <p className="text-soft">
                The server's settings file names this model. To choose one here, ask whoever runs this Redstone
                to take it out of that file.
              </p>
            ) : (
              <div className="flex gap-2">
                {report && (
                  <a href={placeBeforeSettings()} className={buttonClass("strong")}>
                    Start building
                  </a>
                )}
                <Button onClick={() => setChanging(true)}>Change</Button>
                <Button isBusy={remove.isPending} onClick={() => remove.mutate()}>
                  Remove
                </Button>
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

export function ServersModel({ user }: { user: User }) {
  return (
    <Section title="The server's model" description="Everyone's tasks use it unless they bring their own.">
      {user.admin ? <ForAdmins /> : <ForMembers />}
    </Section>
  );
}
