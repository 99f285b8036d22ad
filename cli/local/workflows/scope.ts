import { LimitError, refuse } from "./error.ts";
import { LIMITS } from "./limits.ts";
import { sizeInBytes, type Value } from "./values.ts";

export interface Variable {
  value: Value;
  /** Last set by a try block that then failed. Google doesn't say whether such a value stays. */
  leftOver: boolean;
}

export class Scope {
  readonly #variables = new Map<string, Variable>();
  readonly #outer: Scope | undefined;
  readonly #seesOuter: boolean;
  #bytes = 0;

  /** A subworkflow can't see its caller's variables, but they still take up memory. */
  constructor(outer?: Scope, { seesOuter = true } = {}) {
    this.#outer = outer;
    this.#seesOuter = seesOuter;
  }

  read(name: string): Value {
    const variable = this.#find(name)?.variable ?? refuse(`${name} is read before any step has set it`);
    if (variable.leftOver)
      refuse(`${name} is left over from a failed try attempt; set it again before reading it`);
    return variable.value;
  }

  write(name: string, value: Value): Variable {
    const { owner, variable } = this.#find(name) ?? {
      owner: this,
      variable: { value: null, leftOver: false },
    };
    owner.#variables.set(name, variable);
    owner.#bytes += sizeInBytes(value) - sizeInBytes(variable.value);
    variable.value = value;
    variable.leftOver = false;
    const total = this.#totalBytes();
    if (total > LIMITS.variableBytes) {
      throw new LimitError(`Setting ${name} brings the variables to ${total} bytes, past the 512 KB limit`);
    }
    return variable;
  }

  #find(name: string): { owner: Scope; variable: Variable } | undefined {
    const variable = this.#variables.get(name);
    if (variable) return { owner: this, variable };
    return this.#outer && this.#seesOuter ? this.#outer.#find(name) : undefined;
  }

  #totalBytes(): number {
    return this.#bytes + (this.#outer ? this.#outer.#totalBytes() : 0);
  }
}
