import re
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPException


def wait_for(port, words):
    """Return the problem's page once it holds these words."""
    for _ in range(600):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            connection.request("GET", "/problems/iota/")
            if words in (page := connection.getresponse().read().decode()):
                return page
        except (OSError, HTTPException):
            pass
        finally:
            connection.close()
        time.sleep(0.2)
    raise AssertionError(f"the page never showed {words!r}")


def token(page):
    return re.search(r"<samp>(\w+)\nTrue", page)[1]


def test_serve_reruns_only_what_changed(project):
    project.end_with("print(__import__('uuid').uuid4().hex); print(run())")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["mkdocs", "serve", "--dirty", "--livereload", "-a", f"127.0.0.1:{port}"]
    with subprocess.Popen([sys.executable, "-m", *command], cwd=project.root) as server:
        try:
            first = token(wait_for(port, "<samp>"))
            project.append("docs/problems/iota.md", "\nAn edit to the page.\n")
            assert token(wait_for(port, "An edit to the page.")) == first
            project.append("snippets/iota/solution.py", "# An edit to the snippet.\n")
            assert token(wait_for(port, "An edit to the snippet.")) != first
        finally:
            server.terminate()
