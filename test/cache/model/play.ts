import { textResult } from '../../support/index.js';
import type { ModelClient } from '../../model/client.js';
import type { ModelClock } from '../../model/clock.js';
import type { ModelProcess } from './process.js';
import type { Reached } from './reached.js';
import { type Action, type Schedule, stepsOf } from './schedules.js';
import { PUBLIC_TTL, type Subject, TTL } from './subjects.js';
import { AFTERMATH, IDLE_TIMEOUT, World, type Write } from './world.js';

const ROOTS_TRUSTED = 2000;
/** For how long the subscription of a suspended or killed window may still be relied on. */
const SUBSCRIBER_TRUSTED = 5000;
/** The steps that need a running proxy. A suspended one is resumed for them. */
const BY_CLIENT = /^(read|fetch|write|writeAtOnce|purge|reload|reloadEnv|restart|move|reopen|resume)$/;

interface Step {
  client: ModelClient;
  subject: Subject;
  pick: number;
}

/** Plays a schedule, and returns what happened that the design does not allow. */
export async function play(schedule: Schedule, clock: ModelClock, reached: Reached): Promise<string[]> {
  const { clients, subjects } = schedule;
  const world = new World(schedule, clock, reached);
  const actions = { ...readActions(world), ...writeActions(world), ...changeActions(world), ...lifeActions(world) };
  for (const seat of clients.keys()) await world.open(seat, 'file:///0');
  await clock.settle();
  for (const { action, seat, pick } of stepsOf(schedule)) {
    const client = world.seats[seat]!;
    world.step++;
    if (client.proxy.frozen && BY_CLIENT.test(action)) {
      world.action = 'resume';
      client.proxy.thaw();
      await clock.settle();
      world.step++;
    }
    world.action = action;
    await (actions satisfies Record<Action, unknown>)[action]({
      client,
      subject: subjects[(pick >> 1) % subjects.length]!,
      pick,
    });
    await clock.settle();
    world.endStep();
    if (world.faults.length > 0) break;
  }
  const faults = [...world.faults];
  await world.close();
  return faults;
}

const pickFrom = <T>(list: T[], pick: number): T | undefined => list[pick % list.length];
const take = <T>(list: T[], pick: number): T | undefined => list.splice(pick % (list.length || 1), 1)[0];

function readActions(world: World) {
  return {
    read: ({ client, subject }: Step) => void world.read(client, subject),
    async fetch({ client, subject }: Step) {
      void world.read(client, subject);
      await world.clock.settle();
      for (const held of world.reads.splice(0)) world.answer(held);
    },
    answer: ({ pick }: Step) => world.reads.length > 0 && world.answer(take(world.reads, pick)!),
    failRead({ pick }: Step) {
      const held = take(world.reads, pick);
      if (held?.method === 'tools/call') held.process.answer(held.id, { ...textResult('no'), isError: true });
      else held?.process.send({ id: held.id, error: { code: -32603, message: 'the disk is on fire' } });
    },
  };
}

function writeActions(world: World) {
  const { clock, schedule, reached } = world;
  const underWay = () => world.writes.filter(({ mayLandUntil }) => mayLandUntil === undefined);
  const unknown = () => world.writes.filter(({ mayLandUntil }) => mayLandUntil !== undefined);
  const write = ({ client, pick }: Step) => void world.write(client, pickFrom(schedule.calls, pick)!);
  // To the other windows, the write of a suspended one has an unknown outcome.
  const mayLand = ({ mayLandUntil, process }: Write) =>
    clock.now < (mayLandUntil ?? (process.proxy.frozenAt ?? Infinity) + AFTERMATH);

  function finish(held: Write | undefined) {
    if (!held?.process.running) return;
    const { step } = world;
    world.writes = world.writes.filter((other) => other !== held);
    held.process.answer(held.id, { content: [] });
    held.process.proxy.deliver(() => world.land(held, step));
  }

  return {
    write,
    async writeAtOnce(step: Step) {
      write(step);
      await clock.settle();
      finish(underWay().at(-1));
    },
    land() {
      for (const held of world.writes.filter(mayLand)) {
        if (held.mayLandUntil) reached.count('late landing');
        if (held.process.proxy.frozen) reached.count('landing behind a frozen window');
        world.land(held);
      }
    },
    finishWrite: ({ pick }: Step) => finish(pickFrom(underWay(), pick)),
    cancelWrite({ pick }: Step) {
      const cancellable = underWay().filter(({ process }) => !process.proxy.frozen);
      cancel(world, pickFrom(cancellable, pick));
    },
    answerLate: ({ pick }: Step) => finish(pickFrom(unknown(), pick)),
  };
}

function cancel({ clock }: World, write: Write | undefined) {
  if (!write) return;
  write.abort.abort();
  write.mayLandUntil ??= clock.now + AFTERMATH;
}

/** What ends an entry is followed by a read in the same turn of the event loop, before the journal can have it. */
function changeActions(world: World) {
  const { clock, schedule, reached } = world;
  const clientOf = ({ proxy }: ModelProcess) => world.seats.find((client) => client.proxy === proxy)!;
  return {
    update({ subject: { server, uri } }: Step) {
      if (!schedule.offers.subscribe || !uri) return;
      const { step } = world;
      const about = (subject: Subject) => subject.server === server && subject.uri === uri;
      const subscribers = world.processes.filter((each) => each.server === server && each.isSubscribed(uri));
      const hearing = subscribers.filter(({ running }) => running);
      for (const each of hearing) {
        each.updated(uri);
        each.proxy.deliver(() => world.fence(about, { step }));
      }
      // A cached resource is always subscribed to, by some window. One that a tool links to is not.
      const deaf = subscribers.filter(({ proxy }) => proxy.frozen);
      const from = Math.max(clock.now, ...deaf.map(({ proxy }) => proxy.frozenAt! + SUBSCRIBER_TRUSTED));
      world.fence((subject) => about(subject) && subject.kind === 'resources', { from });
      const awake = hearing.find(({ proxy }) => !proxy.frozen);
      if (awake) for (const subject of schedule.subjects) void world.read(clientOf(awake), subject);
      else if (from > clock.now) reached.count(`update missed after ${hearing.length > 0 ? 'suspend' : 'kill'}`);
    },
    listChanged({ client, subject }: Step) {
      const { server, kind } = subject;
      const heard =
        !client.proxy.frozen &&
        world.processesOf(client.proxy, server).filter((each) => each.listChanged(kind)).length > 0;
      if (!heard) return;
      world.fence((other) => other.server === server && (kind === 'resources' || other.kind === kind));
      void world.read(client, subject);
    },
    purge({ client, subject, pick }: Step) {
      client.proxy.purge(pick % 3 ? subject.target : '*');
      world.fence((other) => pick % 3 === 0 || other.target === subject.target);
      void world.read(client, subject);
    },
    move({ client, pick }: Step) {
      client.moveTo(`file:///${pick % 2}`);
      if (client.traits.era === 'modern') clock.leap(ROOTS_TRUSTED);
    },
  };
}

/** Time, and the beginnings and ends of servers, clients and proxies. */
function lifeActions(world: World) {
  const { clock, schedule } = world;
  /** The server that the step's write goes to, or now and then the one that it reads. */
  const serverOf = ({ subject, pick }: Step) => (pick % 4 ? pickFrom(schedule.calls, pick)! : subject).server;
  const replace = ({ client, pick }: Step) => world.open(world.seats.indexOf(client), `file:///${pick % 4 ? 0 : 1}`);
  return {
    leap: ({ pick }: Step) => clock.leap(pickFrom([PUBLIC_TTL, AFTERMATH - 3000, AFTERMATH, TTL], pick)!),
    wait: () => clock.pass(SUBSCRIBER_TRUSTED),
    outlivePublic: () => clock.leap(PUBLIC_TTL),
    idle: () => clock.leap(IDLE_TIMEOUT),
    reload: ({ client }: Step) => world.reload(client.proxy),
    reloadEnv: (step: Step) => world.reload(step.client.proxy, { [serverOf(step)]: `of step ${world.step}` }),
    restart: (step: Step) => step.client.proxy.restart(serverOf(step)),
    crash(step: Step) {
      const all = world.processesOf(step.client.proxy, serverOf(step));
      (all.find(({ writers }) => writers.has(step.client)) ?? pickFrom(all, step.pick))?.crash();
    },
    async reopen(step: Step) {
      const { client } = step;
      for (const write of world.writes) if (write.client === client && client.traits.caller) cancel(world, write);
      client.leave();
      if (!client.traits.caller) await client.proxy.close();
      await replace(step);
    },
    suspend: ({ client }: Step) => client.proxy.freeze(),
    resume() {},
    /** The proxy never runs again, and its servers end because their input does. */
    async kill(step: Step) {
      const { client } = step;
      client.proxy.freeze();
      client.leave();
      for (const each of world.processes) if (each.proxy === client.proxy) each.crash();
      await replace(step);
    },
  };
}
