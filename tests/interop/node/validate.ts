// Checks messages against the JSON Schema of their revision, and prints each fault.
// Each line of input is {revision, sender, method, message}; a reply has its request's method.

import { createInterface } from "node:readline";
import { Ajv } from "ajv";
import formats from "ajv-formats";
import { Ajv2020 } from "ajv/dist/2020.js";
import { type Definitions, readSchemas, type Schema } from "./schemas.ts";

type Line = {
  revision: string;
  sender: "client" | "server";
  method: string;
  message: { id?: unknown; error?: unknown; result?: { resultType?: string } };
};

function checker(schema: Schema): (line: Line) => string | undefined {
  const ajv = new (schema.$defs ? Ajv2020 : Ajv)({ strict: false });
  formats.default(ajv);
  ajv.addSchema(schema, "mcp");
  const folder = schema.$defs ? "$defs" : "definitions";
  return (line) => {
    for (const [name, value] of obligations(schema[folder] ?? {}, line)) {
      const validate = ajv.getSchema(`mcp#/${folder}/${name}`);
      if (!validate) return `this revision has no ${name}`;
      if (!validate(value)) return ajv.errorsText(validate.errors, { dataVar: name });
    }
  };
}

// The definitions that a message, or its result, must fit. The schemas' unions of results accept
// any object, so a result is held to the definition named after its request.
function obligations(definitions: Definitions, line: Line): [string, unknown][] {
  const { sender, method, message } = line;
  if (message.error) {
    return [[definitions.JSONRPCErrorResponse ? "JSONRPCErrorResponse" : "JSONRPCError", message]];
  }
  const names = Object.keys(definitions).filter((name) => !/^(Client|Server)/.test(name));
  const own = names.find((name) => definitions[name].properties?.method?.const === method);
  if (!own) return [[method, message]];
  if (message.result) {
    const isRound = message.result.resultType === "input_required";
    const result = isRound ? "InputRequiredResult" : own.replace(/Request$/, "Result");
    return [
      ["JSONRPCResponse", message],
      [result, message.result],
    ];
  }
  const kind = "id" in message ? "Request" : "Notification";
  const side = sender === "client" ? "Client" : "Server";
  return [own, `JSONRPC${kind}`, side + kind].map((name) => [name, message]);
}

const schemas = Object.entries(readSchemas());
const checkers = Object.fromEntries(schemas.map(([revision, one]) => [revision, checker(one)]));
for await (const text of createInterface({ input: process.stdin })) {
  const line: Line = JSON.parse(text);
  const fault = checkers[line.revision](line);
  if (fault) console.log(`${text.slice(0, 600)}\n${fault}\n`);
}
