"""nginx on loopback, with the server block of docs/operating.md and a temporary certificate."""

import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

NGINX_PATH = os.environ.get("NGINX", "/usr/sbin/nginx")
OPERATING_DOC_PATH = Path(__file__).parents[3] / "docs/operating.md"
STARTUP_TIMEOUT_SECONDS = 60


def find_free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def create_certificate(directory):
    certificate, key = directory / "arena.crt", directory / "arena.key"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    command += ["-days", "1", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def write_configuration(directory, replacements):
    server_block = re.search(r"```nginx\n(.*?)```", OPERATING_DOC_PATH.read_text(), re.DOTALL)[1]
    for documented, actual in replacements.items():
        assert documented in server_block, f"{OPERATING_DOC_PATH} no longer contains {documented!r}"
        server_block = server_block.replace(documented, actual)
    modules = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary_paths = "".join(f"{module}_temp_path {module};" for module in modules)
    path = directory / "nginx.conf"
    path.write_text(f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log access.log; {temporary_paths}\n{server_block} }}""")
    return path


def wait_until_listening(process, port):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise RuntimeError(f"nginx is not listening on port {port}; exit status: {process.returncode}")


@contextmanager
def run_proxy(directory, port, upstream_port):
    """Serves https://localhost:`port`, and yields the path of its certificate."""
    certificate, key = create_certificate(directory)
    replacements = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "arena.example.com": "localhost",
        "/etc/ssl/arena.crt": str(certificate),
        "/etc/ssl/arena.key": str(key),
        "127.0.0.1:7878": f"127.0.0.1:{upstream_port}",
    }
    command = [NGINX_PATH, "-e", "stderr", "-p", directory, "-c", write_configuration(directory, replacements)]
    with subprocess.Popen(command) as process:
        try:
            wait_until_listening(process, port)
            yield certificate
        finally:
            process.terminate()
