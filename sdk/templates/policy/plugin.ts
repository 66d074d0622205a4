// Asks before a command that names production, and refuses one that would destroy it.

import type { Judgement, Request } from "lockpane:plugin/policy";

export function judge(caseId: bigint, request: Request): Judgement {
  const words = request.resource.id.split(/[^a-zA-Z0-9]+/);
  if (!words.includes("production")) return { verdict: "allow" };
  if (words.includes("destroy")) return { verdict: "deny", reason: "This would destroy production", rule: "destroy" };
  return { verdict: "ask", reason: "This touches production", rule: "production" };
}
