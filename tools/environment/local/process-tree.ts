import { readdirSync, readFileSync } from 'node:fs';

/** Set for each command and inherited by whatever it starts, so that even a daemon can be traced to it. */
export const MARK = 'RUNCHART_COMMAND';

/** Processes of another user cannot be stopped, and might go on forking. */
const MAX_ROUNDS = 20;

/** A negative id names a process group. */
function kill(id: number, signal: NodeJS.Signals = 'SIGKILL'): void {
  try {
    process.kill(id, signal);
  } catch {
    // It has ended already, or belongs to another user.
  }
}

function readProc(pid: number, file: string): string {
  try {
    // With any other encoding, Node allocates 64 KiB for each of these files, whose size is not known.
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

function statusOf(pid: number) {
  const stat = readProc(pid, 'stat');
  // The program's name comes before these, in brackets, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const isLive = stat !== '' && fields[0] !== 'Z';
  return { isLive, parent: Number(fields[1]), session: Number(fields[3]), started: Number(fields[19]) };
}

/** The live processes that are in the command's session, carry its mark, or descend from one that does. */
function membersOf(leader: number, mark: string, since: number): Set<number> {
  const members = new Set<number>();
  const children = new Map<number, number[]>();
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    const { isLive, parent, session, started } = statusOf(pid);
    if (!isLive || started < since) continue;
    const siblings = children.get(parent);
    if (siblings) siblings.push(pid);
    else children.set(parent, [pid]);
    if (session === leader || readProc(pid, 'environ').includes(`${MARK}=${mark}\0`)) members.add(pid);
  }
  for (const pid of members) for (const child of children.get(pid) ?? []) members.add(child);
  return members;
}

/** For a command that has just started: a function that ends its process group and, on Linux, whatever left that. */
export function treeEnder(leader: number, mark: string): () => void {
  const since = statusOf(leader).started;
  return () => {
    const stopped = new Set<number>();
    // Stopped before any is killed: a stopped process cannot fork, and its children can still be traced through it.
    for (let round = 0; process.platform === 'linux' && round < MAX_ROUNDS; round++) {
      const before = stopped.size;
      for (const pid of membersOf(leader, mark, since)) {
        kill(pid, 'SIGSTOP');
        stopped.add(pid);
      }
      if (stopped.size === before) break;
    }
    kill(-leader);
    for (const pid of stopped) kill(pid);
  };
}
