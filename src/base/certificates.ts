/** What to do if `message` is OpenSSL's for a certificate whose authority Node does not know. */
export function certificateRemedy(message: string): string | undefined {
  return /self.signed certificate|unable to (verify the first|get (local )?issuer) certificate/i.test(message)
    ? "If your company has its own certificate authority, set NODE_EXTRA_CA_CERTS to its PEM file in the proxy's environment"
    : undefined;
}

export function withCertificateRemedy(message: string): string {
  const remedy = certificateRemedy(message);
  return remedy ? `${message}. ${remedy}` : message;
}
