// Signs a user in with the 2.x SDK's client and calls `buy`. Its arguments are the server and the user.

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import type { OAuthDiscoveryState, StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client";
import { User } from "./user.ts";

const [url, login] = process.argv.slice(2);
const authProvider = new User<StoredOAuthClientInformation, StoredOAuthTokens, OAuthDiscoveryState>(login);
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = new Client({ name: "node2", version: "1" }, { versionNegotiation: { mode: "auto" } });

const refused = transport();
await assert.rejects(client.connect(refused), UnauthorizedError);
await refused.finishAuth(authProvider.callback);
await client.connect(transport());
console.log(JSON.stringify(await client.callTool({ name: "buy", arguments: {} })));
await client.close();
