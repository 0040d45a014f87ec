// Wine cannot set keep-alive on a socket that is still connecting, so `fetch` would fail.
require('node:net').Socket.prototype.setKeepAlive = function () {
  return this;
};
