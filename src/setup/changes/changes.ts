export { apply } from './apply.js';
export { prepare, type Prepared, type Step } from './prepare.js';
export { removeLeftovers } from './record.js';
export { planUndo, undo, type UndoPlan } from './undo.js';
export { whyNotWritable, writeAtomically } from './write.js';
