import { readdirSync, readFileSync } from 'node:fs';

/** Set for each local command and inherited by whatever it starts, so that even a daemon can be traced to it. */
export const MARK = 'RUNCHART_COMMAND';

/** A negative id names a process group. */
export function kill(id: number, signal: NodeJS.Signals = 'SIGKILL'): void {
  try {
    process.kill(id, signal);
  } catch {
    // It has ended already, or belongs to another user.
  }
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return '';
  }
}

/** The live processes that are in the command's session, carry its mark, or descend from one that does. */
function membersOf(leader: number, mark: string): Set<number> {
  const members = new Set<number>();
  const children = new Map<number, number[]>();
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    const stat = readProc(pid, 'stat');
    // The program's name comes before these, in brackets, and may hold anything.
    const [state, parent, , session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (!state || state === 'Z') continue;
    const siblings = children.get(Number(parent));
    if (siblings) siblings.push(pid);
    else children.set(Number(parent), [pid]);
    if (Number(session) === leader || readProc(pid, 'environ').includes(`${MARK}=${mark}\0`)) members.add(pid);
  }
  for (const pid of members) for (const child of children.get(pid) ?? []) members.add(child);
  return members;
}

/** Ends a command's process group and, on Linux, the processes that left it. */
export function killTree(leader: number, mark: string): void {
  const stopped = new Set<number>();
  // Stopped before any is killed: a stopped process cannot fork, and its children can still be traced through it.
  for (let before = -1; process.platform === 'linux' && stopped.size > before; ) {
    before = stopped.size;
    for (const pid of membersOf(leader, mark)) {
      kill(pid, 'SIGSTOP');
      stopped.add(pid);
    }
  }
  kill(-leader);
  for (const pid of stopped) kill(pid);
}
