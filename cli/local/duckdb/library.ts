// To be imported lazily: a bundled CommonJS library gives its names only to a static import.
export { DuckDBInstance, DuckDBTypeId, JSDuckDBValueConverter } from "@duckdb/node-api";
