// Where clients keep their files.
import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { bySystem } from '../../base/system/platform.js';
import { ConfigError } from '../errors.js';
import { readJsonSource } from '../files/json.js';
import type { Client, Location } from './client.js';

export const inHome = (...path: string[]): string => join(homedir(), ...path);
export const dotConfig = (): string => process.env.XDG_CONFIG_HOME || inHome('.config');
export const roaming = (): string => process.env.APPDATA || inHome('AppData/Roaming');

/** Where desktop programs keep their settings. */
export const apps = (): string => bySystem(dotConfig(), inHome('Library/Application Support'), roaming());

export function inEditors(path: string): string[] {
  return ['Code', 'Code - Insiders', 'Cursor'].map((editor) => join(apps(), editor, 'User/globalStorage', path));
}

export function within(folder: string, paths: string[]): string[] {
  return paths.map((path) => join(folder, path));
}

export function listed(folder: string, pattern: RegExp): string[] {
  try {
    return within(
      folder,
      readdirSync(folder)
        .filter((name) => pattern.test(name))
        .sort(),
    );
  } catch {
    return [];
  }
}

/** The first that exists, or else the first. */
export function firstExisting(files: string[]): string {
  return files.find((file) => existsSync(file)) ?? files[0] ?? '';
}

/** The folders from `top` down to `folder`. Without a `top`, from the root of the file system. */
export function foldersDownTo(folder: string | undefined, top?: string): string[] {
  if (folder === undefined) return [];
  return folder === top || dirname(folder) === folder ? [folder] : [...foldersDownTo(dirname(folder), top), folder];
}

export function located(holds: Location['holds'], files: string[], more: Partial<Location> = {}): Location[] {
  return files.map((file) => ({ file, holds, ...more }));
}

export function inProject(project: string | undefined, holds: Location['holds'], paths: string[]): Location[] {
  return project === undefined ? [] : located(holds, within(project, paths), { project });
}

/** For a client with one file for the user, in the first of `userFiles` that exists, and one in the opened folder. */
export function plainPlaces(
  userFiles: () => string[],
  projectFile?: string,
  holds: Location['holds'] = 'servers',
): Pick<Client, 'locations' | 'userFile' | 'projectScope' | 'knownProjects' | 'startsInProject'> {
  const userFile = (): string => firstExisting(userFiles());
  return {
    userFile,
    locations: (folder) => [
      ...located(holds, [userFile()]),
      ...located(
        holds,
        userFiles().filter((file) => file !== userFile()),
        { otherInstall: true },
      ),
      ...inProject(folder, holds, projectFile ? [projectFile] : []),
    ],
    projectScope: 'folder',
    knownProjects: () => [],
    startsInProject: false,
  };
}

/** Unset if the file is missing or broken. */
export function jsonIn(file: string): unknown {
  try {
    return readJsonSource(file).value;
  } catch (error) {
    if (error instanceof ConfigError) return undefined;
    throw error;
  }
}
