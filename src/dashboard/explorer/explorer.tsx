import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ExplorerMatch } from '../../admin/explorer.js';
import type { UpstreamStatus } from '../../admin/status.js';
import type { Address } from '../address.js';
import { api } from '../api.js';
import { useQuery } from '../query.js';
import { Finder, listsVersion } from './finder.js';
import { Reader } from './reader.js';
import { withoutValues } from './template.js';

/** The address holds the search, the `template` with its values, and the `uri` that was read. */
export function Explorer({ address, upstreams }: { address: Address; upstreams: UpstreamStatus[] }): VNode {
  const { params, go } = address;
  const chosen = params.get('template') ?? params.get('uri') ?? '';
  // A new object for each pick, so that picking the same match reads it again.
  const [pick, setPick] = useState<{ match: ExplorerMatch }>();
  const picked = pick?.match.id === chosen ? pick.match : undefined;
  // The address holds no name, which its sender could make up.
  const { value: found } = useQuery(
    async (signal) => (picked || !chosen ? [] : (await api.search({ query: chosen }, signal)).entries),
    [chosen, listsVersion(upstreams)],
  );
  const choose = (match: ExplorerMatch): void => {
    setPick({ match });
    go('push', { ...withoutValues(params), template: '', uri: '', [match.isTemplate ? 'template' : 'uri']: match.id });
  };
  return (
    <div class="explorer">
      <Finder
        title="Resources"
        placeholder="Search by word, URI or media type"
        {...{ address, upstreams, chosen, choose }}
        search={api.search}
      />
      <Reader address={address} entry={picked ?? found?.find(({ id }) => id === chosen)} pick={pick} />
    </div>
  );
}
