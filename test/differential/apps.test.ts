import { beforeAll, describe, expect, it } from 'vitest';
import { connect, ERAS, openCleanupScope, startProxy, TRANSPORTS, type TestClient } from '../support/index.js';
import { APPS, clockApp, connectDirectly, withoutEnvelope } from './sides.js';

const PAGE = 'ui://get-time/mcp-app.html';
const PROXIED_PAGE = 'ui://clock/get-time/mcp-app.html';

describe.each(TRANSPORTS)('a published MCP App over %s', (transport) => {
  describe.each(ERAS)('with a %s host', (era) => {
    let direct: TestClient;
    let host: TestClient;
    let tools: any[];

    beforeAll(async () => {
      const stop = openCleanupScope();
      const options = { era, capabilities: { extensions: APPS } };
      const proxy = await startProxy(transport, { mcpServers: { clock: clockApp }, resourceTools: false });
      [direct, host] = await Promise.all([connectDirectly(clockApp, options), connect(proxy, options)]);
      ({ tools } = await host.request('tools/list'));
      return stop;
    });

    it('points from the tool to its page, under the scheme that hosts require', async () => {
      const [tool] = (await direct.request('tools/list')).tools;
      const _meta = { ui: { resourceUri: PROXIED_PAGE }, 'ui/resourceUri': PROXIED_PAGE };
      expect(tools).toContainEqual({ ...tool, name: 'clock__get-time', _meta });
    });

    it('serves the page unchanged', async () => {
      const [page] = (await direct.read(PAGE)).contents;
      expect(page.text).toContain('callServerTool({name:"get-time"');
      expect(withoutEnvelope(await host.read(PROXIED_PAGE))).toEqual({ contents: [{ ...page, uri: PROXIED_PAGE }] });
    });

    it("answers the page's call by bare name, which is listed for the page alone", async () => {
      expect(tools.find(({ name }) => name === 'get-time')).toMatchObject({ _meta: { ui: { visibility: ['app'] } } });
      const result = await direct.call('get-time');
      expect(result.structuredContent).toHaveProperty('time');
      expect(withoutEnvelope(await host.call('get-time'))).toEqual(result);
    });
  });
});
