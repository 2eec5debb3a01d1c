"""A DoH client that shows the HTTP: statuses, headers, and how a connection ends."""

import base64
import ssl
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events

from harness.clients import Stream
from harness.resolver import run

ENDPOINT = "/dns-query"
WITHOUT_TLS = "http-notls-downstream: yes"


def base64url(message):
    return base64.urlsafe_b64encode(message).decode().rstrip("=")


def curl(resolver, *flags, target=ENDPOINT, scheme="https"):
    """The response with its headers, or curl's error."""
    url = f"{scheme}://127.0.0.1:{resolver.https_port}{target}"
    return run("curl", "-qsSik", "--noproxy", "*", "--max-time", 20, *flags, url).stdout


@dataclass
class Response:
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    was_reset: bool = False

    @property
    def status(self):
        return int(self.headers[":status"])


@dataclass
class Ending:
    goaway: tuple | None  # the last stream id and the error code
    close_notify: bool


class HttpClient(Stream):
    def __init__(self, resolver, *, tls=True, wait=True, **settings):
        super().__init__(resolver, "doh", wait=tls and wait, **settings)
        if not tls:
            self.tls = None
        config = h2.config.H2Configuration(header_encoding="ascii", validate_outbound_headers=False)
        self.http = h2.connection.H2Connection(config)
        self.http.initiate_connection()
        self.responses, self.finished, self.goaway = {}, set(), None

    def flush(self):
        if data := self.http.data_to_send():
            self.send(data)

    def begin(self, method, target=ENDPOINT, headers=(), *, end=False, path_first=False):
        number = self.http.get_next_available_stream_id()
        pseudo = [(":method", method), (":scheme", "https"), (":authority", "a"), (":path", target)]
        self.http.send_headers(number, [*pseudo[:: -1 if path_first else 1], *headers], end)
        self.responses[number] = Response()
        return number

    def post_later(self, message):
        number = self.begin("POST")
        self.http.send_data(number, message, end_stream=True)
        return number

    def request(self, method, target=ENDPOINT, parts=(), **settings):
        """Each part of the body is a DATA frame."""
        number = self.begin(method, target, end=not parts, **settings)
        for count, part in enumerate(parts, 1):
            self.http.send_data(number, part, end_stream=count == len(parts))
        return self.response(number)

    def get(self, target):
        return self.request("GET", target)

    def post(self, *parts, **settings):
        return self.request("POST", parts=parts, **settings)

    def response(self, number):
        while number not in self.finished:
            self.flush()
            self.take(self.receive())
        return self.responses[number]

    def take(self, data):
        for event in self.http.receive_data(data):
            match event:
                case h2.events.ResponseReceived():
                    self.responses[event.stream_id].headers = dict(event.headers)
                case h2.events.DataReceived():
                    self.responses[event.stream_id].body += event.data
                case h2.events.StreamEnded():
                    self.finished.add(event.stream_id)
                case h2.events.StreamReset():
                    self.responses[event.stream_id].was_reset = True
                    self.finished.add(event.stream_id)
                case h2.events.ConnectionTerminated():
                    self.goaway = (event.last_stream_id, event.error_code)

    def ending(self):
        data, close_notify = read_to_end(self)
        self.take(data)
        return Ending(self.goaway, close_notify)


def read_to_end(stream):
    """All that comes until the server closes, and whether TLS's close_notify follows it."""
    data = b""
    try:
        while True:
            data += stream.receive()
    except ConnectionError:
        try:
            return data, bool(stream.tls) and stream.tls.read() == b""
        except ssl.SSLWantReadError:
            return data, False
