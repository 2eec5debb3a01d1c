import datetime
import functools
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

NAME = "dns.test"
SECOND = ('adtls-second-key: "{directory}/second.key"', 'adtls-second-pem: "second.pem"')
RSA_ONLY = ("-sigalgs", "rsa_pss_rsae_sha256:rsa_pkcs1_sha256")
KEYS = {
    "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "rsa2048": lambda: rsa.generate_private_key(65537, 2048),
    "rsa4096": lambda: rsa.generate_private_key(65537, 4096),
}


@dataclass(frozen=True)
class Pair:
    key: Path
    pem: Path


def _alternative(name):
    return x509.DNSName(name) if isinstance(name, str) else x509.IPAddress(name)


class Certificates:
    def __init__(self, directory):
        self.directory = directory
        self.made = 0
        self.pair = functools.cache(self.fresh)

    def fresh(self, kind, names=(NAME,), common_name=NAME, days=1):
        key = KEYS[kind]()
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
        now = datetime.datetime.now(datetime.timezone.utc)
        valid = (now - datetime.timedelta(days=1), now + datetime.timedelta(days=days))
        builder = x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), *valid
        )
        if names:
            alternatives = x509.SubjectAlternativeName(map(_alternative, names))
            builder = builder.add_extension(alternatives, critical=False)
        self.made += 1
        pair = Pair(self.directory / f"{self.made}.key", self.directory / f"{self.made}.pem")
        pem = serialization.Encoding.PEM
        pair.pem.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
        pair.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return pair
