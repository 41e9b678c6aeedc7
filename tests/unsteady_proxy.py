"""A proxy on loopback that throttles requests, drops them, or drops their answers."""

import itertools
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = (429, "dropped", "answer lost", 503)


@contextmanager
def proxy(port, fault_of):
    """Its host and port. `fault_of(number, path)` gives a request's status, one of `FAULTS`, or None."""
    numbers, counting = itertools.count(1), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with counting:
                fault = fault_of(next(numbers), self.path)
            if isinstance(fault, int):
                self.send_error(fault)
            elif fault != "dropped":
                with closing(HTTPConnection("127.0.0.1", port)) as server:
                    server.request(self.command, self.path, body, dict(self.headers))
                    answer = server.getresponse()
                    content = answer.read()
                if fault != "answer lost":
                    self.send_response(answer.status)
                    self.send_header("Content-Type", answer.getheader("Content-Type", "text/plain"))
                    self.end_headers()
                    self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
