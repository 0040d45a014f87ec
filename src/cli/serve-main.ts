// `serve` without the other commands, which would cost every window time and memory.
import { serveCommand } from './commands/serve.js';
import { defineServe, run } from './program.js';

defineServe().action(serveCommand);
run();
