import fc from 'fast-check';
import { expect, it } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.js';
import { Log } from '../../src/telemetry/log.js';
import { runCli, writeConfig } from '../support/index.js';

const WORD = 'hunter22';
const KEY = 'k3Jq9ZpX2mVb7Lt4Rw8N';

function redactor(entry: object) {
  const log = new Log(() => {});
  log.conceal(resolveConfig({ mcpServers: { s: entry } }, { env: {} }).secrets);
  return (text: string) => log.redact(text);
}
const env = (variables: Record<string, string>) => ({ command: 'x', env: variables });
const args = (...list: string[]) => ({ command: 'x', args: list });
const headers = (sent: object) => ({ url: 'https://a.example/mcp', headers: sent });

it.for<[string, string?]>([
  [`mongodb://app:${WORD}@a:1,b:2/db?replicaSet=r`],
  ['postgres://app:hun/ter#22@db/app', 'hun/ter#22'],
  ['amqp://app:hun%40ter22@mq', 'hun@ter22'],
  [`jdbc:postgresql://db/app?user=a&password=${WORD}&ssl=true`],
  [`jdbc:sqlserver://db:1433;user=sa;password=${WORD};encrypt=true`],
  [`jdbc:db2://db:5/app:password=${WORD};`],
  [`jdbc:oracle:thin:scott/${WORD}@//db:1521/app`],
  ['Server=db;User Id=sa;Password=hun ter&22;Encrypt=true', 'hun ter&22'],
  ['Password=hun ter22;Server=db', 'hun ter22'],
  ['Driver={SQL Server};UID=sa;PWD={hun;ter}}22}', 'hun;ter}22'],
  [`AccountName=a;AccountKey=${KEY}==;EndpointSuffix=example`, `${KEY}==`],
  [`host=db password=${WORD} dbname=app`],
  [String.raw`host=db password = 'hun ter\'22'`, "hun ter'22"],
  [`cache:6379,password=${WORD},ssl=true`],
  [`app:${WORD}@tcp(db:3306)/app`],
  [`https://${KEY}@errors.example/1`, KEY],
  [`https://hooks.example/s/${KEY}/mcp`, KEY],
  [JSON.stringify({ Authorization: `Bearer ${WORD}` })],
  [JSON.stringify({ dbs: [{ password: WORD }] })],
  [JSON.stringify({ headers: { 'X-Team': WORD } })],
  [JSON.stringify([`redis://:${WORD}@cache`])],
  [`Authorization=Basic ${btoa(`me:${WORD}`)},x=y`],
  [KEY, KEY],
])('finds the secret in %s, wherever that is given', ([value, secret = WORD]) => {
  for (const entry of [
    env({ SETTING: value }),
    args(value),
    args(`--setting=${value}`),
    headers({ 'X-Setting': value }),
  ]) {
    expect(redactor(entry)(`<${secret}>`)).toBe('<[redacted]>');
  }
});

it.for<[object, string?]>([
  [env({ SLACK_WEBHOOK: 'https://hooks.example/services/T01/a1b2c3d4' }), 'a1b2c3d4'],
  [env({ DB_PASSWORD: `${WORD}://x` }), `${WORD}://x`],
  [env({ ORACLE_CONNECTION: `scott/${WORD}@db` })],
  [env({ JIRA_USER: 'me', JIRA_TOKEN: WORD }), btoa(`me:${WORD}`)],
  [args('--user', `me:${WORD}`)],
  [args('--header', `X-Team: ${WORD}`)],
  [args('--header', `Cookie: theme=dark; sid=${WORD}`)],
  [headers({ Cookie: `sid=${WORD}; theme=dark` })],
  [{ url: `https://a.example/s/${KEY}/mcp` }, KEY],
])('finds the secret in %j by its place', ([entry, secret = WORD]) => {
  expect(redactor(entry)(`<${secret}>`)).toBe('<[redacted]>');
});

it('leaves ordinary words, names and addresses alone', () => {
  const variables = {
    TOKEN_URL: 'https://login.example/oauth2/accessToken',
    OPTIONS: 'host=database sslmode=require auth=required PWD=/srv/project',
    SETTINGS: JSON.stringify({ auth: 'optional', region: 'eu-west-1', keyFile: '/run/key.pem' }),
    FOLDER_ID: KEY,
    PROMPT: 'Use Basic authentication',
  };
  const list = [
    '@scope/server@1.2.3',
    'npm:server-files@latest',
    'https://cdn.example:8443/@scope/pkg',
    'Qwen2.5-Coder-32B',
  ];
  const text = [...Object.values(variables), ...list].join(' ');
  expect(redactor({ ...args(...list), env: variables })(text)).toBe(text);
  expect(redactor(headers({ Cookie: `theme=darkest; sid=${WORD}` }))('darkest')).toBe('darkest');
});

it('blanks every character of every secret, overlapping or not, and nothing else', () => {
  const letters = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom('X', 'Y'), minLength, maxLength, size: 'max' });
  fc.assert(
    fc.property(fc.array(letters(6, 9), { maxLength: 12 }), letters(0, 60), (secrets, text) => {
      const log = new Log(() => {});
      log.conceal(secrets);
      const shown = text.split('');
      for (let at = 0; at < text.length; at++) {
        for (const secret of secrets) if (text.startsWith(secret, at)) shown.fill('*', at, at + secret.length);
      }
      expect(log.redact(text).replace(/(\[redacted\])+/g, '*')).toBe(shown.join('').replace(/\*+/g, '*'));
    }),
    { seed: 1, numRuns: 300 },
  );
});

it.for([
  '9f86d081884c7d659a2feaa0c55ad015',
  '3f2504e0-4f89-41d3-9a0c-0305e82c3301',
  'AKIAIOSFODNN7EXAMPLE',
  'xoxb-1234567890-abcdefgh',
  'glpat-abcde_fghij-klmnopqr',
  'wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY',
])('takes the argument %s for a token, unless its option names an id', (token) => {
  expect(redactor(args('serve', token))(`<${token}>`)).toBe('<[redacted]>');
  expect(redactor(args('--page-id', token))(token)).toBe(token);
});

it.for([
  args('postgres://app:pw1@db/app'),
  args('app:pw1@tcp(db)/app'),
  args('app:pw1@db.example:5432'),
  args('Server=db;Password=pw1'),
  args('--password', 'pw1'),
  args('--user', 'me:pw1'),
  env({ API_KEY: 'pw1' }),
  { url: 'https://me:pw1@a.example/mcp' },
])('blanks the short password in %j where it stands as a word', (entry) => {
  expect(redactor(entry)('app:pw1@db, "pw1", pw12, a_pw1')).toBe('app:[redacted]@db, "[redacted]", pw12, a_pw1');
});

it('takes no switch, number or path for a short password or a token', () => {
  const variables = { ALLOW_EMPTY_PASSWORD: 'yes', USE_TOKEN: 'False', MAX_TOKENS: '4096', SORT_KEY: 'name' };
  const list = ['/Users/Me/Projects/Shop2/server/build/out', 'out/9f86d081884c7d659a2feaa0c55ad015', 'npm:pkg@1.2.3'];
  const text = [...Object.values(variables), ...list].join(' ');
  expect(redactor({ ...args(...list), env: variables })(text)).toBe(text);
});

it("keeps a command's own arguments out of its error and its log", async () => {
  const secrets = ['postgres://app:pw1@db/app', '9f86d081884c7d659a2feaa0c55ad015'];
  const script = 'console.error("refused:", ...process.argv.slice(1)); process.exitCode = 1';
  const config = writeConfig({ mcpServers: { db: { command: process.execPath, args: ['-e', script, ...secrets] } } });
  for (const command of [['check'], ['logs', 'db']]) {
    const { stdout } = await runCli([...command, '--config', config]);
    expect(stdout).toContain('refused: postgres://app:[redacted]@db/app [redacted]');
  }
});
