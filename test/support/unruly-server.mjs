// A stdio server with the faults that its first argument names. It notes its processes in the file `journal`.
import { spawn } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const { journal, eras = ['legacy'], probe, delay = 0, stubborn, noisy, dying } = JSON.parse(process.argv[2]);
const note = (entry) => appendFileSync(journal, `${JSON.stringify(entry)}\n`);

function alive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

const earlier = existsSync(journal) ? readFileSync(journal, 'utf8').split('\n').filter(Boolean).map(JSON.parse) : [];
note({ start: process.pid, overlaps: earlier.some(({ start }) => start && alive(start)) });

if (dying) {
  console.error(`cannot log in with ${process.env.API_KEY}`);
  console.error(JSON.stringify({ key: process.env.API_KEY }), encodeURIComponent(process.env.API_KEY));
  process.exit(3);
}
if (stubborn) {
  const deaf = "process.on('SIGTERM', () => {}); setTimeout(() => {}, 60_000)";
  for (const detached of [false, true]) {
    note({ child: spawn(process.execPath, ['-e', deaf], { detached, stdio: 'ignore' }).pid });
  }
  process.on('SIGTERM', () => {});
  setTimeout(() => process.exit(), 60_000);
}

async function send(message) {
  const text = JSON.stringify({ jsonrpc: '2.0', ...message });
  if (!noisy) return void process.stdout.write(`${text}\n`);
  process.stdout.write(`Server ready!\r\n[info] answering\n{"level":"info","id":${message.id}}\n\n`);
  await new Promise((written) =>
    process.stderr.write('chatter\n'.repeat(50_000) + 'x'.repeat(1 << 20) + '\n', written),
  );
  const bytes = Buffer.from(`${text}\r\n`);
  const middle = Math.max(0, bytes.indexOf('🙂')) + 2;
  process.stdout.write(bytes.subarray(0, middle));
  await sleep(5);
  process.stdout.write(bytes.subarray(middle));
}

const capabilities = { tools: {}, resources: {} };
const contents = { pid: () => `${process.pid}`, env: () => JSON.stringify(process.env), smile: () => 'é🙂' };
let probed = false;

function answer({ id, method, params }) {
  const unknown = { id, error: { code: -32601, message: 'Method not found' } };
  switch (method) {
    case 'server/discover':
      if (eras.includes('modern')) return { id, result: { supportedVersions: ['2026-07-28'], capabilities } };
      probed = true;
      if (probe === 'exit') process.exit(1);
      if (probe === 'choke') console.error(`ValidationError: input_value='${method}'`);
      return ['ignore', 'wedge', 'choke'].includes(probe) ? undefined : unknown;
    case 'initialize':
      if (probed && probe === 'exit-later') process.exit(1);
      if (probed && (probe === 'wedge' || probe === 'choke')) return undefined;
      if (!eras.includes('legacy') || (probed && probe === 'sulk')) return unknown;
      return {
        id,
        result: { protocolVersion: '2025-11-25', capabilities, serverInfo: { name: 'unruly', version: '1' } },
      };
    case 'ping':
      return { id, result: {} };
    case 'tools/list':
      return { id, result: { tools: [{ name: 'work', inputSchema: { type: 'object' } }] } };
    case 'resources/read':
      return { id, result: { contents: [{ uri: params.uri, text: contents[params.uri.slice('own://'.length)]() }] } };
    default:
      return unknown;
  }
}

await sleep(delay);
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const reply = request.id !== undefined && answer(request);
  if (reply) await send(reply);
}
