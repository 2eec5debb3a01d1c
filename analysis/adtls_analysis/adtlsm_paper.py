"""Figures of Ohwo et al., which both the study's load and its report are made from."""

SUITES = {
    "aes256": "TLS_AES_256_GCM_SHA384",
    "chacha20": "TLS_CHACHA20_POLY1305_SHA256",
    "aes128": "TLS_AES_128_GCM_SHA256",
}
RECORD_BYTES = 532
SEALED_MB_PER_S = {"aes256": 26.5, "chacha20": 112.0, "aes128": 36.0}  # Table 1
CAPACITY_PER_S = {"aes256": 318, "chacha20": 343, "aes128": 333}  # Figure 10
OVERLOAD_PER_S = 230  # with AES-256, in Figure 13
PHASES = ((500, 200), (250, 245), (500, 200))  # seconds, and requests per second
DEADLINE_SECONDS = 6
