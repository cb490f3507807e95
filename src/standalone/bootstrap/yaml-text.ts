import { Document, Scalar, visit } from 'yaml';

/** YAML for cloud-init and kubeadm, which both read version 1.1, where an unquoted `on` or `0640` is not text. */
export function yamlText(value: object): string {
  const document = new Document(value, { version: '1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(key, scalar) {
      // cloud-init expands Jinja before it parses. In a block, neither the expression nor its result needs escapes.
      if (key !== 'key' && typeof scalar.value === 'string' && /\{[{%]/.test(scalar.value))
        scalar.type = Scalar.BLOCK_LITERAL;
    },
  });
  return document.toString({ lineWidth: 0, directives: false, blockQuote: 'literal' });
}
