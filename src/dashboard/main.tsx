import { render, type VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Status } from '../admin/status.js';
import { useAddress } from './address.js';
import { Unauthorized, token } from './api.js';
import { Explorer } from './explorer/explorer.js';
import { clock } from './format.js';
import { useLiveStatus } from './live-status.js';
import { Cache } from './overview/cache.js';
import { Charts } from './overview/charts.js';
import { Requests, type RequestsView } from './overview/requests.js';
import { Upstreams } from './overview/upstreams.js';
import { SignIn } from './sign-in.js';
import { Summary } from './summary.js';
import { forgetAll } from './tab-storage.js';
import { Tools } from './tools/tools.js';
import { forgetTrials } from './tools/trials.js';

const VIEWS = { overview: 'Overview', explorer: 'Explorer', tools: 'Tools' };

function Dashboard(): VNode {
  const { status, samples, failure, retry, reset } = useLiveStatus();
  const address = useAddress();
  const view = Object.hasOwn(VIEWS, address.view) ? address.view : 'overview';
  // Each view's link leads back to where it was left.
  const lastHash = useRef<Record<string, string>>({}).current;
  if (view !== 'overview') lastHash[view] = location.hash;
  const [requestsView, setRequestsView] = useState<RequestsView>({ filter: '' });
  const signOut = (): void => {
    forgetTrials();
    forgetAll();
    setRequestsView({ filter: '' });
    reset();
  };
  if (failure instanceof Unauthorized) return <SignIn refusal={failure} retry={retry} />;
  return (
    <>
      <header class="masthead">
        <h1>
          <img src="icon.svg" alt="" /> mcp-federate
        </h1>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([name, title]) => (
            <a key={name} href={lastHash[name] ?? `#${name}`} aria-current={name === view ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        {status && !failure && <Summary status={status} />}
        {token.get() && <button onClick={signOut}>Sign out</button>}
      </header>
      {failure && (
        <p class="problem disconnected" role="alert">
          {describeOutage(failure, status)}
        </p>
      )}
      <main>
        {status?.window && (
          <p class="quiet">
            The proxy of one <strong>{status.window.client}</strong> window, in <code>{status.window.folder}</code> (pid{' '}
            {status.window.pid}).
          </p>
        )}
        {status?.rejectedReload && (
          <p class="problem" role="alert">
            <strong>
              The config that was saved at {clock(status.rejectedReload.at)} was refused. The one before it still runs,
              with its servers, tokens and rules.
            </strong>
            {`\n${status.rejectedReload.error}`}
          </p>
        )}
        {status && view === 'explorer' && <Explorer address={address} upstreams={status.upstreams} />}
        {status && view === 'tools' && <Tools address={address} upstreams={status.upstreams} />}
        {status && view === 'overview' && (
          <div class={failure ? 'overview outdated' : 'overview'}>
            <Charts samples={samples} status={status} />
            <Upstreams status={status} />
            <Requests status={status} view={requestsView} changed={setRequestsView} />
            <Cache status={status} />
          </div>
        )}
      </main>
    </>
  );
}

function describeOutage(failure: Error, status: Status | undefined): string {
  // `fetch` fails with a TypeError when nothing listens. A proxy that is only suspended lets it time out.
  if (status?.window && failure instanceof TypeError) {
    return (
      'This window’s proxy has ended, and the figures below are its last. ' +
      'A new one has another address: run “mcp-federate dashboard” again.'
    );
  }
  const outdated = status ? 'The figures below are out of date; trying' : 'Trying';
  return `The proxy does not answer (${failure.message}). ${outdated} again.`;
}

/** The `dashboard` command's secret comes in the fragment, and is taken out of the address bar. */
function adoptToken(): boolean {
  const secret = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!secret) return false;
  token.set(secret);
  history.replaceState(null, '', location.pathname);
  return true;
}

adoptToken();
addEventListener('hashchange', () => adoptToken() && location.reload());
render(<Dashboard />, document.body.appendChild(document.createElement('div')));
