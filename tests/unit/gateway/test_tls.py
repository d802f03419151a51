"""Whom the gateway lets in, and which allocator it trusts."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from autoscaler.gateway import process
from autoscaler.gateway.certificates import CertificateFileError, TlsFiles
from tests.support.cluster import eventually
from tests.support.gateway.running import gateway_before
from tests.support.gateway.sockets import PROTOCOLS, Certificates, Pair, allocator_stand_in, client_of, request_for

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path / "ours")


@pytest.fixture
def others(tmp_path):
    return Certificates(tmp_path / "others")


def self_signed(folder, name, usages=(ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH)):
    """Makes a certificate like the one that Agones's chart gives clients: no authority, and with no name at all."""
    key = ec.generate_private_key(ec.SECP256R1())
    now, day, nobody = datetime.now(UTC), timedelta(days=1), x509.Name([])
    builder = x509.CertificateBuilder(
        nobody, nobody, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    builder = builder.add_extension(x509.BasicConstraints(False, None), critical=True)
    builder = builder.add_extension(x509.KeyUsage(True, False, True, *[False] * 6), critical=True)
    builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    pair = Pair(folder / f"{name}.crt", folder / f"{name}.key")
    pem = serialization.Encoding.PEM
    pair.cert.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    pair.key.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return pair


async def code_for(protocol, port, authority, pair):
    async with client_of(protocol, port, authority, pair) as ask:
        return (await ask(request_for(protocol))).code


@either_protocol
async def test_only_clients_of_the_folders_authorities_get_in(protocol, certificates, others, tmp_path):
    (certificates.authorities / "broken.pem").write_text("not a certificate")
    shutil.copy(others.authority, certificates.authorities / "others.txt")
    listed = [self_signed(certificates.authorities, name) for name in ("first", "second")]
    for_servers = self_signed(certificates.authorities, "for-servers", [ExtendedKeyUsageOID.SERVER_AUTH])
    expired = certificates.issue("expired", "matchmaker", not_after=datetime.now(UTC) - timedelta(days=1))
    async with allocator_stand_in(certificates) as allocator, gateway_before(allocator, certificates) as (_, port):
        allocator.free = 99
        for pair in (None, others.client, expired, for_servers, self_signed(tmp_path, "unlisted")):
            assert await code_for(protocol, port, certificates.authority, pair) == 14, pair
        assert await code_for(protocol, port, None, None) == 14
        assert not allocator.seen
        for pair in (certificates.client, *listed):
            assert await code_for(protocol, port, certificates.authority, pair) == 0, pair


@either_protocol
async def test_every_certificate_may_be_replaced_while_it_runs(protocol, certificates, others, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_RELOAD_SECONDS", 0.01)
    mounted = Certificates(tmp_path / "mounted")
    shutil.copytree(certificates.folder, mounted.folder, dirs_exist_ok=True)
    async with allocator_stand_in(others) as allocator, gateway_before(allocator, mounted) as (gateway, port):
        allocator.free = 99
        mounted.server.key.write_text("half written")

        async def has_noticed():
            return gateway.metrics.registry.get_sample_value(
                "fleetscale_gateway_faults_total", {"part": "certificates"}
            )

        await eventually(has_noticed, 1)
        async with client_of(protocol, port, certificates.authority, certificates.client) as ask:
            assert "the gateway can't reach the allocator" in (await ask(request_for(protocol))).text
        shutil.copytree(others.folder, mounted.folder, dirs_exist_ok=True)
        await eventually(lambda: code_for(protocol, port, others.authority, others.client), 0)
        assert await code_for(protocol, port, others.authority, certificates.client) == 14


@pytest.mark.parametrize(("name", "code"), [(None, 14), ("other.example", 14), ("allocator.example", 0), ("", 0)])
@either_protocol
async def test_the_allocators_name_is_checked_as_told(protocol, certificates, name, code):
    async with (
        allocator_stand_in(certificates, certificates.issue("allocator", "allocator.example")) as allocator,
        gateway_before(allocator, certificates, upstream_name=name) as (_, port),
    ):
        allocator.free = 1
        assert await code_for(protocol, port, certificates.authority, certificates.client) == code


@either_protocol
async def test_an_allocator_of_another_authority_gets_no_request_whatever_its_name(protocol, certificates, others):
    async with (
        allocator_stand_in(certificates, others.server) as allocator,
        gateway_before(allocator, certificates, upstream_name="") as (_, port),
        client_of(protocol, port, certificates.authority, certificates.client) as ask,
    ):
        assert "certificate verify failed" in (await ask(request_for(protocol))).text
        assert not allocator.seen


async def test_it_does_not_start_with_a_folder_that_lets_nobody_in(certificates, tmp_path):
    async with allocator_stand_in() as allocator:
        with pytest.raises(CertificateFileError, match="is no PEM certificate"):
            await gateway_before(allocator, tls=TlsFiles(*certificates.server, tmp_path)).__aenter__()
