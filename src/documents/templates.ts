/** Not cloud-init's `{{ ds.meta_data.hostname }}` or a naming template's `{{ .random }}`, which belong in a manifest. */
const HELM =
  /\{\{[^{}]{0,200}\.(?:Values|Release|Chart|Capabilities|Files)\b|\{\{-?\s*(?:(?:include|template|define|tpl|toYaml|required|range|with|if|else|end)\b|\/\*|\$)/;

/** What to say of text that Helm has yet to render. */
export function unrendered(text: string): string | undefined {
  if (!HELM.test(text)) return undefined;
  return 'is an unrendered Helm template. Render it first: pipe `helm template CHART` in, with - as the file and --no-variables';
}
