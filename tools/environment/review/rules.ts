import type { Word } from './script.ts';

/** A program and some of its arguments, such as `git push`. */
export type Rule = readonly string[];

const names = (list: string): string[] => list.split(' ');

/** Programs that open no file that their arguments name. */
export const PRINTERS = new Set(names('basename dirname echo false pwd tr true'));

/** Programs that only read and print, whatever options they get. `sort`, `find` and `git` can write or run things. */
export const READERS = new Set([...PRINTERS, ...names('cat cut grep head ls stat tail wc which')]);

/** Options with which a reader goes on to files that no argument names: behind the links in a folder, or in a list. */
const ROAMING_OPTIONS = new Map([
  ['grep', /^-[a-zA-Z\d]*[RS]|^--der/],
  ['ls', /^-[a-zA-Z\d]*L|^--de/],
  ['wc', /^--f/],
]);

export const roams = ([name, ...args]: readonly Word[]): boolean =>
  args.some(({ value }) => ROAMING_OPTIONS.get(programOf(name?.value ?? ''))?.test(value));

/** Programs that an agent has no business with: they take over, wipe or stop the machine. */
export const DENIED = names('sudo su doas pkexec mkfs mkswap wipefs fdisk parted shutdown reboot halt poweroff');

/** Programs and builtins that run their arguments or their input, or that change what later commands mean. */
const RUNNERS = new Set([
  ...names('bash sh dash zsh ksh fish busybox eval exec source . command builtin trap alias hash enable'),
  ...names(
    'env xargs nohup nice ionice setsid stdbuf timeout time watch flock chroot unshare strace parallel sudo doas',
  ),
  ...names('export declare typeset local readonly let read unset getopts mapfile readarray'),
]);

/** Options that make a runner of a program. `-v` takes a variable's name, and Bash evaluates an index in that. */
const RUNNING_OPTIONS = new Map([
  ['find', /^-(exec|ok)(dir)?$/],
  ...names('printf test [').map((name) => [name, /^-v/] as const),
]);

/** `/bin/RM` is `rm` on a file system that ignores case, and `mkfs.ext4` is one of `mkfs`. */
const programOf = (name: string): string => name.slice(name.lastIndexOf('/') + 1).toLowerCase();

const isProgram = (wanted: string, { value }: Word): boolean =>
  programOf(value) === programOf(wanted) || (wanted === 'mkfs' && programOf(value).startsWith('mkfs.'));

export function runsOthers([name, ...args]: readonly Word[]): boolean {
  const program = programOf(name?.value ?? '');
  const option = RUNNING_OPTIONS.get(program);
  if (option === undefined) return RUNNERS.has(program);
  return args.some(({ kind, value }) => kind === 'computed' || option.test(value));
}

/** A rule that allows is read narrowly: the command starts with exactly its words. */
export const startsWith = (words: readonly Word[], rule: Rule): boolean =>
  rule.every((wanted, index) => words[index]?.kind === 'literal' && words[index].value === wanted);

const SHORT_OPTIONS = /^-[a-zA-Z]+$/;

function hasArgument(args: readonly Word[], wanted: string): boolean {
  if (args.some(({ value }) => value === wanted || value.startsWith(`${wanted}=`))) return true;
  if (!SHORT_OPTIONS.test(wanted)) return false;
  return [...wanted.slice(1)].every((letter) =>
    args.some(({ value }) => SHORT_OPTIONS.test(value) && value.includes(letter)),
  );
}

/**
 * A rule that restricts is read widely: the program by any path and behind any runner, its arguments in any order,
 * and short options however they are grouped. `'maybe'` means that it depends on what the shell computes.
 */
export function restricts([program = '', ...wanted]: Rule, words: readonly Word[]): 'yes' | 'maybe' | 'no' {
  const at = (runsOthers(words) ? words : words.slice(0, 1)).findIndex((word) => isProgram(program, word));
  if (at < 0) return 'no';
  const args = words.slice(at + 1);
  if (wanted.every((one) => hasArgument(args, one))) return 'yes';
  return args.every(({ kind }) => kind === 'literal') ? 'no' : 'maybe';
}

/** Goes by the text alone: `hiddenExit` looks for links. A glob that starts with a dot may match `..`. */
export const staysInside = ({ kind, value }: Word): boolean =>
  kind !== 'computed' &&
  !/(^|=|^-[a-zA-Z\d]+)([/~]|\.\.(\/|$))|\/\.\.(\/|$)/.test(value) &&
  !(kind === 'glob' && /(^|\/)\./.test(value.replace(/^\.\//, '')));
