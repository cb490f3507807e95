/** Go, and so all of Kubernetes, trusts every certificate in a CA bundle. OpenSSL would insist on a self-signed root. */
export const GO_TRUST = { allowPartialTrustChain: true } as const;
