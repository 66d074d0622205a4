// The top level of a plugin runs at build time, when there is no host to call.

let deferred: (() => void)[] | undefined = [];

export function hasStarted(): boolean {
  return deferred === undefined;
}

/** Does it now or, at build time, as soon as an instance starts. */
export function whenStarted(act: () => void): void {
  if (deferred) deferred.push(act);
  else act();
}

export function markStarted(): void {
  const due = deferred;
  deferred = undefined;
  due?.forEach((act) => act());
}
