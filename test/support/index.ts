// Whatever these start is stopped when the test ends or, if started in a `beforeAll`, when the file does.
export * from './cleanup.js';
export * from './client.js';
export * from './process.js';
export * from './programs.js';
export * from './proxy.js';
export * from './puppet.js';
export * from './raw.js';
export * from './servers.js';
export * from './system.js';
