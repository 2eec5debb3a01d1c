import select
import socket
import threading

import dns.message
import dns.rcode
import dns.rrset

from harness.resolver import free_ports

ADDRESS = "192.0.2.7"


class Upstream:
    """The only server that a test resolver can ask. The first label of a name says what it does:
    never* gets no answer, held* none until release(), nx* NXDOMAIN, and any other an address."""

    def __init__(self):
        (self.port,) = free_ports(1)
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.socket.bind(("127.0.0.1", self.port))
        self.asked = set()
        self.released = threading.Event()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
        self.socket.close()

    def release(self):
        self.released.set()

    def serve(self):
        held = []
        while not self.stopping.is_set():
            while held and self.released.is_set():
                self.answer(*held.pop())
            if not select.select([self.socket], [], [], 0.02)[0]:
                continue
            wire, client = self.socket.recvfrom(4096)
            query = dns.message.from_wire(wire)
            name = query.question[0].name.to_text().lower()
            self.asked.add(name)
            if name.startswith("held"):
                held.append((query, client))
            elif not name.startswith("never"):
                self.answer(query, client)

    def answer(self, query, client):
        question = query.question[0]
        response = dns.message.make_response(query, recursion_available=True)
        if question.name.to_text().lower().startswith("nx"):
            response.set_rcode(dns.rcode.NXDOMAIN)
        elif question.rdtype == dns.rdatatype.A:
            response.answer.append(dns.rrset.from_text(question.name, 3600, "IN", "A", ADDRESS))
        self.socket.sendto(response.to_wire(), client)
