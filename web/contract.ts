// Fails the type check if the console reads a field that the API's document does not have.
import type document from "../docs/openapi.json";
import type * as v1 from "./src/api/types";

type Schemas = typeof document.components.schemas;
type Fields<Name extends keyof Schemas> = Schemas[Name] extends { properties: infer All } ? keyof All : never;
type Known<Name extends keyof Schemas, Read extends Fields<Name>> = Read;

export type Contract = [
  Known<"AuditEntry", keyof v1.AuditEntry>,
  Known<"Change", keyof v1.Change>,
  Known<"CheckEvent", keyof v1.CheckEvent>,
  Known<"Diff", keyof v1.Diff>,
  Known<"Failure", keyof v1.Failure>,
  Known<"File", keyof v1.FileEntry>,
  Known<"ModelChoice", keyof v1.ModelChoice>,
  Known<"ModelReport", keyof v1.ModelReport>,
  Known<"Preview", keyof v1.Preview>,
  Known<"Progress", keyof v1.Progress>,
  Known<"Project", keyof v1.Project>,
  Known<"ProjectDetails", keyof v1.ProjectDetails>,
  Known<"Quotas", keyof v1.Quotas>,
  Known<"Restored", keyof v1.Restored>,
  Known<"ServerInfo", keyof v1.ServerInfo>,
  Known<"Share", keyof v1.Share>,
  Known<"Snapshot", keyof v1.Snapshot>,
  Known<"Task", keyof v1.Task>,
  Known<"TaskEvent", keyof v1.TaskEvent>,
  Known<"Token", keyof v1.Token>,
  Known<"ToolEvent", keyof v1.ToolEvent>,
  Known<"User", keyof v1.User>,
];
