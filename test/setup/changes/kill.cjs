// A preload that kills its process just before write number KILL_AT, counted from when it takes setup's lock.
const fs = require('node:fs');
const paths = require('node:path');

let writes = 0;
for (const name of ['writeFileSync', 'renameSync', 'unlinkSync', 'rmSync', 'rmdirSync']) {
  const original = fs[name];
  fs[name] = (path, ...rest) => {
    if (writes > 0 || String(path).endsWith(paths.join('setup', `${process.pid}.lock`))) writes++;
    if (writes === Number(process.env.KILL_AT)) process.kill(process.pid, 'SIGKILL');
    return original(path, ...rest);
  };
}
