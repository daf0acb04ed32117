// The messages of proto/redstone/v1 as JSON, with the fields that the console reads.

export interface Failure {
  code: string;
  message: string;
}

export interface Change {
  path: string;
  kind: string;
}

export interface Progress {
  step?: string;
  stdout?: string;
  stderr?: string;
  notice?: string;
}

export interface Project {
  id: string;
  name: string;
  created_at: string;
}

export interface ProjectDetails extends Project {
  framework: string;
  warnings: string[];
}

export interface FileEntry {
  path: string;
  size: number;
  hash: string;
  secret: boolean;
}

export interface Snapshot {
  id: string;
  created_at: string;
  reason: string;
  name: string;
  task: string;
  files: number;
}

export interface Diff {
  changes: Change[];
  diff: string;
  truncated: boolean;
}

export interface Restored {
  id: string;
  saved: string;
  changes: Change[];
}

export interface Preview {
  state: string;
  url: string;
  failure: string;
  origin: string;
}

export interface ModelChoice {
  provider: string;
  model: string;
  base_url: string;
  api_key: string;
}

export interface ModelReport {
  provider: string;
  model: string;
  tool_calls: boolean;
  duration_ms: number;
  warnings: string[];
}

export interface TaskRequest {
  prompt: string;
  model?: ModelChoice;
  new_conversation?: boolean;
  browser_errors?: string[];
}

export interface Task {
  id: string;
  prompt: string;
  status: string;
  created_at: string;
  summary: string;
  error?: Failure | null;
  warnings: string[];
  changes: Change[];
  diff: string;
  diff_truncated: boolean;
  packages_added: string[];
  packages_removed: string[];
  hosts_allowed: string[];
  hosts_denied: string[];
  checks: { check: string; status: string; stale: boolean }[];
  check_config_edits: string[];
  masked_files: string[];
  snapshot: string;
  last_passed: string;
  steps: number;
  repair_rounds: number;
  usage?: { input_tokens: number; output_tokens: number; estimated: boolean } | null;
  duration_ms: number;
}

export interface ToolEvent {
  tool: string;
  target: string;
  error: string;
  duration_ms: number;
}

export interface CheckEvent {
  check: string;
  automatic: boolean;
  status: string;
  duration_ms: number;
}

/** Has `sequence` and one other field, which may be of a kind that is not listed here. */
export interface TaskEvent {
  sequence: number;
  step_started?: number;
  text?: string;
  tool_started?: ToolEvent;
  tool_finished?: ToolEvent;
  call_refused?: string;
  check_started?: CheckEvent;
  check_finished?: CheckEvent;
  repair_started?: number;
  context_compacted?: boolean;
  warning?: string;
  finished?: string;
}

export interface ServerInfo {
  version: string;
  isolated: boolean;
  provider: string;
  model: string;
  daemons: { name: string; state: string; problem: string }[];
}

export interface Quotas {
  projects: number;
  storage_mb: number;
  previews: number;
}

export interface User {
  id: string;
  name: string;
  admin: boolean;
  created_at: string;
  disabled: boolean;
  has_password: boolean;
  invite_url: string;
  quotas?: Quotas | null;
}

export interface Token {
  id: string;
  name: string;
  created_at: string;
  last_used_at: string;
  token: string;
}

export interface Share {
  id: string;
  url: string;
  expires_at: string;
}

export interface AuditEntry {
  id: string;
  at: string;
  user: string;
  action: string;
  target: string;
  via: string;
}
