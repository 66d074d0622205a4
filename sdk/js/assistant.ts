import { ask, type Caller, type Question } from "./bindings/assistant.ts";

export * from "./bindings/assistant.ts";

/** Asks, and waits for the whole answer. */
export async function answer(question: Question | string, forCaller?: Caller): Promise<string> {
  let whole = "";
  for await (const part of ask(typeof question === "string" ? { text: question } : question, forCaller)) {
    if (part.tag === "whole") whole = part.val;
  }
  return whole;
}
