/** https://docs.cloud.google.com/workflows/quotas */
export const LIMITS = {
  steps: 100_000,
  sourceBytes: 128 * 1024,
  variableBytes: 512 * 1024,
  stringBytes: 256 * 1024,
  // The quota page says 512 KB and the API's own definition 32 KB.
  argumentBytes: 32 * 1024,
  responseBytes: 2 * 1024 * 1024,
  expressionLength: 400,
  assignmentsPerStep: 50,
  casesPerSwitch: 50,
  minBranches: 2,
  maxBranches: 10,
  parallelDepth: 2,
  concurrentBranches: 20,
  callDepth: 20,
  httpTimeoutSeconds: 1800,
  waitSeconds: 31_536_000,
  jobTaskSeconds: 168 * 3600,
  jobValueBytes: 32_768,
} as const;
