// The package.json and lock file of the deployed code: only what it imports, at the versions that were tested.

/**
 * @typedef {{ version: string, dependencies?: object, optionalDependencies?: object, peerDependencies?: object, dev?: boolean }} Locked
 * @param {{ version: string, packages: Record<string, Locked> }} lock sunup's own package-lock.json
 * @param {string[]} imported
 * @returns {{ manifest: object, lock: object }}
 */
export function cloudPackage({ version, packages }, imported) {
  /** @type {Map<string, Locked>} */
  const needed = new Map();

  /**
   * Finds a package as Node does, from the nearest node_modules outwards, and keeps it with all it needs.
   * @param {string} name @param {string} from @returns {Locked | undefined}
   */
  function keep(name, from) {
    const path = `${from && `${from}/`}node_modules/${name}`;
    const locked = packages[path];
    if (!locked)
      return from ? keep(name, from.slice(0, Math.max(0, from.lastIndexOf("/node_modules/")))) : undefined;
    if (locked.dev) return undefined;
    if (!needed.has(path)) {
      needed.set(path, locked);
      const wanted = { ...locked.dependencies, ...locked.optionalDependencies, ...locked.peerDependencies };
      for (const dependency of Object.keys(wanted)) keep(dependency, path);
    }
    return locked;
  }

  const pins = [...new Set(imported)].sort().map((name) => {
    const locked = keep(name, "");
    if (!locked) throw new Error(`Deployed code imports ${name}, which is not in dependencies.`);
    return [name, locked.version];
  });
  const own = { name: "sunup-cloud", version, dependencies: Object.fromEntries(pins) };
  return {
    // An empty gcp-build tells Google's builder that the code is already compiled.
    manifest: { ...own, private: true, type: "module", main: "dist/index.js", scripts: { "gcp-build": "" } },
    lock: {
      name: own.name,
      version,
      lockfileVersion: 3,
      requires: true,
      packages: { "": own, ...Object.fromEntries(needed) },
    },
  };
}
