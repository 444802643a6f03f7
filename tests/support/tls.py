"""Certificates for a server on loopback."""

import ssl
import subprocess
from pathlib import Path


def issue(folder: Path) -> ssl.SSLContext:
    """Writes a new self-signed certificate and its key, and gives a context that trusts only it."""
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", f"{folder}/key.pem", "-out", f"{folder}/cert.pem"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    subprocess.run(
        ["openssl", "req", "-x509", "-nodes", *curve, *subject, *files], check=True, capture_output=True
    )
    return ssl.create_default_context(cafile=folder / "cert.pem")
