import { driftCases } from "./drift-cases.ts";

driftCases(false);
