"""Certificate authorities that Go accepts and Python by default does not."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def intermediate_only():
    """Returns a bundle that holds an intermediate without its root, and a certificate for loopback under it."""
    intermediate = trustme.CA().create_child_ca()
    return intermediate.cert_pem.bytes(), intermediate.issue_cert("127.0.0.1")


def without_key_identifiers():
    """Returns an authority like those of older EKS clusters, and a certificate for loopback under it."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, day = datetime.now(UTC), timedelta(days=1)

    def issue(name, key, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("kubernetes", name))
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        signed = builder.add_extension(extension, critical=True).sign(authority_key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    server = issue("server", server_key, x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]))
    key = server_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return issue("kubernetes", authority_key, x509.BasicConstraints(True, None)), trustme.LeafCert(key, server, [])


def be_as_strict_as_python_3_13(monkeypatch):
    """Gives the default TLS context the strict flag that it has from that version on."""
    create = ssl.create_default_context

    def create_strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)
