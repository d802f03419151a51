"""Decides which TLS servers to trust, for every client of ours."""

import ssl


def verify_as_go_does(context: ssl.SSLContext) -> ssl.SSLContext:
    """Make a context accept the certificates that kubectl and Agones accept. Chains and names are still checked."""
    # In Go, every certificate of a bundle is an anchor. OpenSSL would go on to look for an intermediate's root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # Python 3.13 turns this on, which refuses authorities with no key identifiers, such as those of older EKS clusters.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
