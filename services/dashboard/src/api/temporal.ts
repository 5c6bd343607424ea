import { useDocument } from "./read";

interface Settings {
  temporalUi: string | null;
  temporalNamespace: string;
}

/** A workflow's page in the Temporal UI, if the gateway knows where that is. */
export function useWorkflowUrl(workflowId: string) {
  const { data } = useDocument<Settings>("/settings.json");
  if (!data?.temporalUi) return undefined;
  const path = ["namespaces", data.temporalNamespace, "workflows", workflowId];
  return `${data.temporalUi.replace(/\/$/, "")}/${path.map(encodeURIComponent).join("/")}`;
}
