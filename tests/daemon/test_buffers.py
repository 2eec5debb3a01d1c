"""Slots share their worker's buffer where they can, and no client may notice."""

import pytest

from harness.clients import Stream, every_transport, frame, open_stream, query
from harness.modes import every_mode
from harness.resolver import LOCAL_ADDRESS


@every_mode
@pytest.mark.parametrize("transport", ["tcp", "dot"])
def test_half_read_queries_stay_apart_whatever_a_reload_makes_of_the_slots(
    start, keep, mode, transport
):
    resolver = start()
    resolver.configure(mode)
    resolver.reload("fast_reload")
    names = [f"{letter * 20}.example." for letter in "abc"]
    clients = [keep(Stream(resolver, transport)) for _ in names]
    frames = [frame(query(name)) for name in names]
    for client, data in zip(clients, frames, strict=True):
        client.send(data[:30])
        resolver.status()
    for client, data in zip(clients, frames, strict=True):
        client.send(data[30:])
    assert [str(client.answer().question[0].name) for client in clients] == names


@every_mode
@every_transport
def test_late_answers_go_to_those_who_asked(start, keep, mode, transport):
    resolver = start(mode)
    others = ["tcp", "doh", transport, "doh"]
    clients = [keep(open_stream(resolver, kind)) for kind in others]
    with resolver.stopped():
        for number, client in enumerate(clients):
            names = ("shared.example.", f"own{number}.example.", "here.example.")
            client.submit(*(query(name, 10 * number + at) for at, name in enumerate(names)))
    for number, client in enumerate(clients):
        answers = {answer.id: answer for answer in (client.answer() for _ in range(3))}
        shared, own, local = (answers[10 * number + at] for at in range(3))
        assert str(shared.answer[0].name) == "shared.example."
        assert str(own.answer[0].name) == f"own{number}.example."
        assert local.answer[0][0].address == LOCAL_ADDRESS
