import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { currentFolder } from '../../base/system/spelling.js';
import { variableIn } from '../../base/system/variables.js';
import { ConfigError } from '../errors.js';
import type { Secrets } from './secrets.js';
import { readText } from '../files/json.js';

export interface VariableContext {
  /** The first that has a variable gives its value. They are not merged, because copying `process.env` is slow. */
  environments: NodeJS.ProcessEnv[];
  /** What relative paths start from. */
  folder: string;
  secrets: Secrets;
}

/** A variable or file that a value refers to and this machine does not have. */
export interface Missing {
  what: string;
  remedy: string;
  /** Set when what is missing is an environment variable. */
  variable?: string;
}

const REFERENCE = /\$\$\{|\$\{([^{}]*)\}/g;
const ENVIRONMENT = /^(?:env:)?([A-Za-z_]\w*(?:\((?:[xX]86|Arm|ARM)\))?)(?::-(.*))?$/s;

const EDITOR_VARIABLES = new Map<string, () => string>([
  ['userHome', homedir],
  ['workspaceFolder', currentFolder],
  ['workspaceRoot', currentFolder],
  ['workspaceFolderBasename', () => basename(process.cwd())],
  ['pathSeparator', () => sep],
  ['/', () => sep],
]);

/** Expands `${…}` once: a value that holds `${` itself is not expanded again. `$${` is a literal `${`. */
export function expandVariables(text: string, context: VariableContext, onMissing: (missing: Missing) => void): string {
  return text.replace(REFERENCE, (reference, body: string | undefined) => {
    if (body === undefined) return '${';
    const value = lookUp(body, context) ?? reference;
    if (typeof value === 'string') return value;
    onMissing(value);
    return '';
  });
}

/** The environment variables that `text` refers to. */
export function variablesIn(text: string): string[] {
  const bodies = [...text.matchAll(REFERENCE)]
    .map(([, body = '']) => body)
    .filter((body) => !EDITOR_VARIABLES.has(body));
  return [...new Set(bodies.flatMap((body) => ENVIRONMENT.exec(body)?.[1] ?? []))];
}

/** `undefined` for what is no variable of ours, such as a shell's `${1}` or `${name%.txt}`. */
function lookUp(body: string, context: VariableContext): string | Missing | undefined {
  const builtIn = EDITOR_VARIABLES.get(body);
  if (builtIn) return builtIn();

  const [, name, fallback] = ENVIRONMENT.exec(body) ?? [];
  if (name !== undefined) {
    const set = context.environments.map((env) => variableIn(env, name)).find((found) => found !== undefined);
    const value = set || (fallback ?? set);
    if (value === undefined) return { what: `${name} is not set`, remedy: 'Export it', variable: name };
    context.secrets.addNamed(name, value);
    return value;
  }

  const [, kind, argument = ''] = /^(file|input|config|command|workspaceFolder):(.+)$/.exec(body) ?? [];
  if (kind === 'file') {
    const contents = readNeededFile(argument, context);
    if (typeof contents !== 'string') return contents;
    context.secrets.add(contents.trim());
    return contents.trim();
  }
  if (kind === undefined) return undefined;
  return { what: `only VS Code knows \${${body}}`, remedy: 'Replace it with an environment variable, as in ${TOKEN}' };
}

export function readNeededFile(path: string, { folder }: VariableContext): string | Missing {
  try {
    return readText(resolve(folder, expandHome(path)));
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { what: `cannot read ${error.message.replace(/\.$/, '')}`, remedy: 'Fix the file or its path' };
  }
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, homedir);
}
