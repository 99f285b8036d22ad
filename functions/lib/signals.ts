/** False when there is no such process, or no such group for a negative pid. */
export function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return Math.abs(pid) > 1 && process.kill(pid, signal);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
