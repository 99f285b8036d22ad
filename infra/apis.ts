export const APIS = [
  ...["workflows", "workflowexecutions", "run", "cloudfunctions", "eventarc", "pubsub", "cloudscheduler"],
  ...["cloudbuild", "artifactregistry", "storage", "bigquery", "bigquerydatatransfer"],
  ...["iam", "cloudresourcemanager", "iap", "secretmanager", "logging"],
].map((service) => `${service}.googleapis.com`);
