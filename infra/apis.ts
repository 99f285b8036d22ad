export const APIS = [
  ...["workflows", "workflowexecutions", "run", "cloudfunctions", "eventarc", "pubsub", "cloudscheduler"],
  ...["cloudbuild", "artifactregistry", "storage", "bigquery", "bigquerydatatransfer"],
  ...["iam", "cloudresourcemanager", "iap", "secretmanager", "logging", "policytroubleshooter"],
].map((service) => `${service}.googleapis.com`);
