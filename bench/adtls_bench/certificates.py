"""Self-signed certificates for the lab's servers."""

import contextlib
import datetime
import ipaddress
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from adtls_bench import network, paths
from adtls_bench.scenario import KeyType

HOST_NAME = "resolver.lab"
_Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


@dataclass(frozen=True)
class Certificate:
    key: Path
    pem: Path


def provide(kind: KeyType, folder: Path) -> Certificate:
    made = Certificate(folder / f"{kind}.key", folder / f"{kind}.pem")
    if made.pem.is_file():
        return made
    key = ec.generate_private_key(ec.SECP256R1()) if kind == "ecdsa" else _rsa_key(kind)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST_NAME)])
    names = [x509.DNSName(HOST_NAME), x509.IPAddress(ipaddress.ip_address(network.LOOPBACK))]
    now = datetime.datetime.now(datetime.timezone.utc)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=30))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    made.key.write_bytes(_serialize(key))
    made.pem.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return made


def _serialize(key: _Key) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _rsa_key(kind: KeyType) -> rsa.RSAPrivateKey:
    """Kept between runs where the cache can be written, since making one takes seconds."""
    cached = paths.cache_dir() / f"{kind}.key"
    with contextlib.suppress(OSError, ValueError):
        key = serialization.load_pem_private_key(
            cached.read_bytes(), None, unsafe_skip_rsa_key_validation=True
        )
        if isinstance(key, rsa.RSAPrivateKey):
            return key
    fresh = rsa.generate_private_key(65537, int(kind.removeprefix("rsa-")))
    with contextlib.suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as file:
            file.write(_serialize(fresh))
        Path(file.name).replace(cached)
    return fresh
