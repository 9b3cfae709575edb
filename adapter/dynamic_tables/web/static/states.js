// How a table is doing, in the words and colours of its card, of the header and of the search.

import { counted } from "./formatting.js";

const wasStopped = (table) => table.condition === "suspended" && table.last_error;
const condition = (key, word = key) => ({ key, word, tone: key, applies: (table) => table.condition === key });

// A table is in one of these: the first that applies.
const STATES = [
  condition("failing"),
  { key: "stopped", word: "suspended for errors", tone: "failing", applies: wasStopped },
  condition("late"),
  condition("waiting"),
  condition("suspended"),
  condition("needs_dbt", "needs dbt"),
  condition("fresh", "on time"),
  condition("unscheduled", "not scheduled"),
];

export const stateOf = (table) => STATES.find((state) => state.applies(table));

export const FILTERS = [
  ...STATES.map((state) => ({ ...state, applies: (table) => stateOf(table) === state })),
  { key: "failed_tests", word: "with failed tests", tone: "late", applies: (table) => table.failed_tests?.length },
];

export function remarks(table) {
  const tests = table.failed_tests.length;
  return [
    tests && `${table.is_held ? "held by" : "fails"} ${counted(tests, "test")}`,
    table.mode === "full" && "rebuilds",
    table.orphan && "orphan",
  ].filter(Boolean);
}
