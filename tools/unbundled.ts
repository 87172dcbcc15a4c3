import { RunchartError } from 'runchart';

/** A thread or a process starts from a file of the package, which a bundle does not hold. */
export function checkUnbundled(work: string): void {
  if (/[\\/]tools[\\/]unbundled\.[jt]s$/.test(import.meta.filename)) return;
  throw new RunchartError(
    'missing_dependency',
    `${work} needs runchart's own files, so runchart must be left out of the bundle. ` +
      "In Next.js, set serverExternalPackages: ['runchart']. With esbuild, pass --external:runchart.",
  );
}
