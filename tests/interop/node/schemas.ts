// The protocol's JSON Schemas, by revision. The conformance package has them only as literals in
// its bundled program, so they are cut out of that.

import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

export type Definitions = Record<string, { properties?: { method?: { const?: string } } }>;
export type Schema = { definitions?: Definitions; $defs?: Definitions };

const TABLE = /const \w+=(\{"2025-03-26":(\w+),"2025-06-18":\w+,"2025-11-25":\w+,\[(\w+)\]:\w+\})/;

export function readSchemas(): Record<string, Schema> {
  const program = import.meta.resolve("@modelcontextprotocol/conformance/dist/index.js");
  const bundle = readFileSync(new URL(program), "utf8");
  const found = TABLE.exec(bundle);
  if (!found) throw new Error(`${program} has no table of schemas in the expected form`);
  const [, table, first, latest] = found;
  const literals = bundle.slice(bundle.indexOf(`${first}={$schema:`), found.index);
  const code = `var ${literals} JSON.stringify(${table})`;
  return JSON.parse(runInNewContext(code, { [latest]: "2026-07-28" }));
}
