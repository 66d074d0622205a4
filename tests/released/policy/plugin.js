// Asks before a command that names production, and refuses one that would destroy it.

export function judge(caseId, request) {
  const words = request.resource.id.split(/[^a-zA-Z0-9]+/);
  if (!words.includes("production")) return { verdict: "allow", reason: "" };
  if (words.includes("destroy")) return { verdict: "deny", reason: "This would destroy production", rule: "destroy" };
  return { verdict: "ask", reason: "This touches production", rule: "production" };
}
