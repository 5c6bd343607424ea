/** As much of OpenAPI as the gateway's description uses. */
export interface Description {
  info: { description: string };
  tags: { name: string; description: string }[];
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema>; responses: { Error: Body } };
}

export interface Operation {
  operationId: string;
  tags: string[];
  summary: string;
  description: string;
  parameters: { name: string; in: string; description: string; schema: Schema }[];
  requestBody?: Body;
  responses: { 200: Body };
}

export interface Body {
  description?: string;
  content: { "application/json": { schema: Schema } };
}

export interface Schema {
  $ref?: string;
  type?: string;
  format?: string;
  description?: string;
  enum?: string[];
  items?: Schema;
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  "x-order"?: number;
}

export type Route = Operation & { verb: string; path: string };

export const routesOf = ({ paths }: Description): Route[] =>
  Object.entries(paths).flatMap(([path, verbs]) =>
    Object.entries(verbs).map(([verb, operation]) => ({
      ...operation,
      verb: verb.toUpperCase(),
      path,
    })),
  );

/** The schema with the fields or the choices, behind any list and any reference. */
export function resolve(description: Description, schema: Schema): Schema {
  const inner =
    schema.items ?? description.components.schemas[schema.$ref?.split("/").at(-1) ?? ""];
  return inner ? resolve(description, inner) : schema;
}

export function typeOf(schema: Schema): string {
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.oneOf) return schema.oneOf.map(typeOf).join(" or ");
  const type = schema.$ref?.split(".").at(-1) ?? schema.type ?? "";
  return schema.format ? `${type} (${schema.format})` : type;
}
