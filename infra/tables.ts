// sunup's own BigQuery tables, as the API's Table resources without their project and dataset.
import { EVENTS_TABLE, EVENTS_VIEW } from "../functions/gcp/environment.ts";

export interface Column {
  name: string;
  type: "STRING" | "INTEGER" | "DATE" | "TIMESTAMP" | "JSON";
  mode: "REQUIRED" | "NULLABLE";
  description: string;
}

export interface TableDefinition {
  name: string;
  description: string;
  schema: { fields: Column[] };
  timePartitioning: { type: "DAY"; field: string };
  clustering: { fields: string[] };
}

export interface ViewDefinition {
  name: string;
  description: string;
  view: { query: string; useLegacySql: false };
}

const required = (name: string, type: Column["type"], description: string): Column => ({
  name,
  type,
  mode: "REQUIRED",
  description,
});

export const eventsTable: TableDefinition = {
  name: EVENTS_TABLE,
  description: `Every event of every run. Append-only, and an event can appear twice: read ${EVENTS_VIEW}.`,
  schema: {
    fields: [
      required("version", "INTEGER", "The version of this row's format."),
      required("event_id", "STRING", "The same on every delivery of one event."),
      required("type", "STRING", "What happened, such as run.finished."),
      required("job", "STRING", "The job's name, such as nightly."),
      required("run_date", "DATE", "The date of the run's scheduled time, in the schedule's time zone."),
      required("scheduled_at", "TIMESTAMP", "The run's scheduled time. With job, it identifies the run."),
      required("step", "STRING", "The step that the event is about."),
      required("attempt", "INTEGER", "Counts from 1."),
      required("status", "STRING", "The status of the step or the run."),
      required("occurred_at", "TIMESTAMP", "When it happened."),
      required("sequence", "INTEGER", "Orders the events of one run that share a time."),
      { ...required("duration_ms", "INTEGER", "How long it took, once it has ended."), mode: "NULLABLE" },
      required("metadata", "JSON", "Details, which depend on the type."),
    ],
  },
  timePartitioning: { type: "DAY", field: "run_date" },
  clustering: { fields: ["job", "type"] },
};

export function eventsView(project: string, dataset: string): ViewDefinition {
  return {
    name: EVENTS_VIEW,
    description: `${EVENTS_TABLE} with each event once.`,
    view: {
      // run_date is in the window so that a filter on it still prunes partitions.
      query:
        `SELECT * FROM \`${project}.${dataset}.${EVENTS_TABLE}\` WHERE TRUE ` +
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY run_date, job, event_id ORDER BY occurred_at) = 1",
      useLegacySql: false,
    },
  };
}
