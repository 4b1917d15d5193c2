// Connects as its one JSON argument says, lists the tools, calls one, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { command, url, token, revision, modern, call } = JSON.parse(process.argv[2]);
const transport = url
  ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
  : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env });
const options = modern ? { versionNegotiation: { mode: "auto" } } : { supportedProtocolVersions: [revision] };
const client = new Client({ name: "test", version: "1" }, options);
await client.connect(transport);
const { tools } = await client.listTools();
const { content } = await client.callTool(call);
console.log(JSON.stringify([client.getNegotiatedProtocolVersion(), tools.map((tool) => tool.name), content[0].text]));
await client.close();
