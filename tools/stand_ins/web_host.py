"""A web server on the loopback interface. Below /download/ it redirects, as GitHub does for a release's assets."""

import contextlib
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serving(root):
    """Gives the URL of `root`. A file at /download/NAME is served from root/assets/NAME."""

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=root)

        def send_head(self):
            del self.headers["If-Modified-Since"]  # its seconds cannot tell two releases of a test apart
            if not self.path.startswith("/download/"):
                return super().send_head()
            self.send_response(302)
            self.send_header("Location", f"/assets/{self.path.removeprefix('/download/')}?signature=1")
            self.send_header("Content-Length", "0")
            return self.end_headers()

        def end_headers(self):
            self.send_header("Cache-Control", "max-age=0")
            super().end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
