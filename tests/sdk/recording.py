"""A relay on loopback that records what clients send, and can lose a reply."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def relay(url):
    """Yields the server. `sent` has every byte sent; the next `lose` replies to a POST are lost."""
    upstream = urlsplit(url)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.posting = False
            with socket.create_connection((upstream.hostname, upstream.port)) as onward:
                replies = threading.Thread(target=self.return_replies, args=(onward,), daemon=True)
                replies.start()
                with suppress(OSError):
                    while data := self.request.recv(1 << 16):
                        self.posting |= data.startswith(b"POST")
                        server.sent += data
                        onward.sendall(data)
                    onward.shutdown(socket.SHUT_RDWR)
                replies.join()

        def return_replies(self, onward):
            with suppress(OSError):
                while data := onward.recv(1 << 16):
                    if self.posting and server.lose:
                        server.lose -= 1
                        break
                    self.request.sendall(data)
                self.request.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.sent, server.lose = True, bytearray(), 0
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
