// Preloaded into supergateway, which has no option for its address and would otherwise listen on every interface.
import { Server as HttpServer } from 'node:http';
import { Server } from 'node:net';

HttpServer.prototype.listen = function (this: HttpServer, port: number, onListening: () => void) {
  return Server.prototype.listen.call(this, { port, host: '127.0.0.1' }, onListening);
} as HttpServer['listen'];
