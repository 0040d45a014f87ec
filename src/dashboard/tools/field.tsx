// One value of the arguments, with the fields of its members or items inside it.
import type { ComponentChildren, VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { Shape } from '../../admin/tool-fields.js';
import { TextField } from '../text-field.js';
import { Control } from './controls.js';
import { type Draft, isItems, isMembers, Literal, type Members } from './draft.js';
import { branchFor, constantsOf, factsOf, fits, flawOf, typeName } from './rules.js';

/** Below these depths an object or array shows its fields only once it is asked to: a schema may be recursive. */
const OPEN_DEPTH = { required: 4, optional: 1 };
const EMPTY: Partial<Record<Shape['kind'], Draft>> = { string: '', array: [], object: new Map() };
const AS_JSON: Shape = { kind: 'json', type: '', nullable: false, title: '', description: '', limits: {}, hints: [] };

interface ValueProps<Kind = Shape['kind']> {
  name: string;
  shape: Shape & { kind: Kind };
  shapes: Shape[];
  draft: Draft;
  changed: (draft: Draft) => void;
  /** Whether the call needs it, as things stand: the members of an optional object only once that is begun. */
  needed: boolean;
  depth: number;
}

interface FieldProps extends ValueProps {
  /** What it is to its parent, such as `required`. */
  role?: string;
  /** Set for an item, and for a member that the schema does not name. */
  remove?: () => void;
}

export function Field({ role, remove, ...value }: FieldProps): VNode {
  const { name, shape, shapes, draft, changed, needed } = value;
  const id = useId();
  const unset = draft === undefined;
  const asJson = shape.kind === 'json' || !fits(shape, draft);
  const nests = !asJson && ['object', 'array', 'union'].includes(shape.kind);
  const facts = [typeName(shape, shapes) + (asJson ? ', as JSON' : ''), role, ...factsOf(shape)];
  const action = (text: string, act: () => void): VNode => (
    <button type="button" class="link" aria-label={`${text}: ${name}`} onClick={act}>
      {text}
    </button>
  );
  const filled = isItems(draft) ? draft.length > 0 : isMembers(draft) ? draft.size > 0 : draft !== '';
  const label = { class: 'name', id: `${id}-name` };
  return (
    <div class="argument" role={nests ? 'group' : undefined} aria-labelledby={nests ? label.id : undefined}>
      <div class="about">
        {nests ? (
          <span {...label}>{name}</span>
        ) : (
          <label {...label} for={id}>
            {name}
          </label>
        )}
        <small class="quiet">{facts.filter(Boolean).join(' · ')}</small>
        <span class="actions">
          {unset && canBeEmpty(shape) && action('Set empty', () => changed(EMPTY[shape.kind]))}
          {unset && shape.nullable && action('Set null', () => changed(new Literal('null')))}
          {!remove && !unset && (nests || !filled) && action('Clear', () => changed(undefined))}
          {remove && action('Remove', remove)}
        </span>
      </div>
      <small id={`${id}-about`} class="quiet description">
        {[shape.description || (shape.title !== name && shape.title), shape.default && `Default: ${shape.default}`]
          .filter(Boolean)
          .join('\n')}
      </small>
      {nests ? <Parts {...value} /> : <Control {...{ id, name, shape, draft, changed }} />}
      {typeof draft === 'string' && <EdgeSpace text={draft} />}
      <Flaw text={unset && needed ? missing(!!remove) : flawOf(shape, draft)} />
    </div>
  );
}

const missing = (removable: boolean): string => (removable ? 'Fill this in, or remove it.' : 'This is required.');

function canBeEmpty(shape: Shape): boolean {
  if (shape.kind === 'object') return !shape.members.some(({ required }) => required);
  return shape.kind in EMPTY && flawOf(shape, EMPTY[shape.kind]) === undefined;
}

/** The form is not sent while it holds one of these. They show from the first attempt on. */
export function Flaw({ text }: { text: string | undefined }): VNode | null {
  return text ? <small class="flaw">{text}</small> : null;
}

/** A pasted name often brings white space along, which a field does not show. */
function EdgeSpace({ text }: { text: string }): VNode | null {
  const spaced = text !== text.trim() && !text.trim().includes('\n');
  return spaced ? <small class="caution">It begins or ends with white space, which is sent too.</small> : null;
}

/** The fields inside an object, an array or a union. */
export function Parts(props: ValueProps): VNode {
  const { shape, draft, needed, depth, name } = props;
  const [opened, setOpened] = useState(false);
  const open = opened || draft !== undefined || depth <= OPEN_DEPTH[needed ? 'required' : 'optional'];
  const inside = (children: ComponentChildren): VNode => (
    <div class={depth > 0 ? 'stack parts' : 'stack'}>{children}</div>
  );
  if (shape.kind === 'array') return inside(<Items {...props} shape={shape} showsFirst={open && needed} />);
  if (shape.kind === 'union') return inside(<Branches {...props} shape={shape} />);
  if (shape.kind === 'object' && open) return inside(<MemberFields {...props} shape={shape} />);
  return inside(
    <button type="button" class="small" aria-label={`Fill in: ${name}`} onClick={() => setOpened(true)}>
      Fill in
    </button>,
  );
}

function MemberFields({ name, shape, shapes, draft, changed, needed, depth }: ValueProps<'object'>): VNode {
  const members: Members = isMembers(draft) ? draft : new Map();
  const set = (member: string, value: Draft): void => changed(new Map(members).set(member, value));
  const drop = (member: string): void => {
    const rest = new Map([...members].filter(([other]) => other !== member));
    changed(rest.size > 0 ? rest : undefined);
  };
  const named = new Set(shape.members.map((member) => member.name));
  const common = { shapes, depth: depth + 1 };
  return (
    <>
      {shape.members.map(({ name: member, required, shape: id }) => (
        <Field
          {...common}
          key={member}
          name={member}
          shape={shapes[id] as Shape}
          role={required ? 'required' : undefined}
          needed={required && (needed || draft !== undefined)}
          draft={members.get(member)}
          changed={(value) => (value === undefined ? drop(member) : set(member, value))}
        />
      ))}
      {[...members]
        .filter(([member]) => !named.has(member))
        .map(([member, value]) => (
          <Field
            {...common}
            key={member}
            name={member}
            shape={shapes[shape.others ?? -1] ?? AS_JSON}
            role={shape.others === undefined ? 'not in the schema' : undefined}
            needed
            draft={value}
            changed={(next) => set(member, next)}
            remove={() => drop(member)}
          />
        ))}
      {shape.others !== undefined && <NewMember of={name} add={(member) => set(member, members.get(member))} />}
      {depth > 0 && draft !== undefined && members.size === 0 && <small class="quiet">An empty object is sent.</small>}
    </>
  );
}

function NewMember({ of, add }: { of: string; add: (name: string) => void }): VNode {
  const [name, setName] = useState('');
  const submit = (event: Event): void => {
    event.preventDefault();
    if (name) add(name);
    setName('');
  };
  return (
    <div class="argument" onKeyDown={(event) => event.key === 'Enter' && submit(event)}>
      <div class="row">
        <TextField label={`New key of ${of}`} placeholder="A new key" value={name} changed={setName} />
        <button type="button" onClick={submit}>
          Add key
        </button>
      </div>
      <Flaw text={name && 'Add this key, or delete it.'} />
    </div>
  );
}

function Items(props: ValueProps<'array'> & { showsFirst: boolean }): VNode {
  const { name, shape, shapes, draft, changed, depth, showsFirst } = props;
  const items = isItems(draft) ? draft : showsFirst ? [undefined] : [];
  // A field remembers its branch and whether it is open, which must not pass to the item that moves up.
  const [removals, setRemovals] = useState(0);
  const remove = (at: number): void => {
    setRemovals(removals + 1);
    changed(items.length > 1 ? items.toSpliced(at, 1) : undefined);
  };
  return (
    <>
      {items.map((item, at) => (
        <Field
          key={`${removals} ${at}`}
          name={`${name} ${at + 1}`}
          shape={shapes[shape.items] as Shape}
          {...{ shapes, depth: depth + 1 }}
          needed
          draft={item}
          changed={(value) => changed(items.with(at, value))}
          remove={draft === undefined ? undefined : () => remove(at)}
        />
      ))}
      {draft !== undefined && items.length === 0 && <small class="quiet">An empty array is sent.</small>}
      <button type="button" class="small" aria-label={`Add to ${name}`} onClick={() => changed([...items, undefined])}>
        Add an item
      </button>
    </>
  );
}

function Branches({ shape, ...value }: ValueProps<'union'>): VNode {
  const { name, shapes, draft, changed, depth } = value;
  const branches = shape.branches.map((branch) => shapes[branch] as Shape);
  const [picked, setPicked] = useState(() => branchFor(branches, draft, shapes));
  const branch = branches[picked];
  const pick = (at: number): void => {
    const constants = branches[at] ? constantsOf(branches[at], shapes) : [];
    setPicked(at);
    changed(constants.length > 0 ? new Map(constants) : undefined);
  };
  const shown = branch ?? (draft === undefined ? undefined : AS_JSON);
  const nests = shown && ['object', 'array', 'union'].includes(shown.kind) && fits(shown, draft);
  return (
    <>
      <select
        aria-label={`Form of ${name}`}
        value={picked}
        onChange={(event) => pick(Number(event.currentTarget.value))}
      >
        <option value={-1}>Choose a form…</option>
        {branches.map((each, at) => (
          <option value={at}>{each.title || typeName(each, shapes)}</option>
        ))}
      </select>
      {shown && nests && <Parts {...value} key={picked} shape={shown} depth={Math.min(depth, 1)} />}
      {shown && nests && <Flaw text={flawOf(shown, draft)} />}
      {shown && !nests && <Field {...value} key={picked} shape={shown} needed={false} />}
    </>
  );
}
