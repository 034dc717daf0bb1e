"""The Python package's reader of HTTP, fed sound answers in any pieces, and damaged ones."""

import contextlib
import random

import pytest
import sdk  # noqa: F401

from mayfly._drivers import complete
from mayfly._http import Exchange

OK = b"HTTP/1.1 200 OK\r\n"


class Trickle:
    def __init__(self, data, chance):
        self.data, self.chance = data, chance

    async def send(self, data):
        pass

    async def receive(self):
        size = self.chance.choice([1, 2, 7, 5000])
        piece, self.data = self.data[:size], self.data[size:]
        return piece


def read(data, chance):
    exchange = Exchange(Trickle(data, chance))
    return complete(exchange.ask("GET", "/", {}, b"")), complete(exchange.rest())


def framed_answers(chance):
    for _ in range(300):
        pieces = [bytes(chance.choices(b"\r\n0a\xff", k=chance.randint(1, 40))) for _ in range(3)]
        pieces = pieces[: chance.randint(0, 3)]
        body = b"".join(pieces)
        chunks = b"".join(b"%X;x=y\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
        yield OK + b"Transfer-Encoding: Chunked\r\n\r\n" + chunks + b"0\r\n", body
        yield OK + b"content-LENGTH:%d\r\n\r\n" % len(body) + body, body


def test_any_division_gives_the_same_body():
    chance = random.Random(1)
    for answer, body in framed_answers(chance):
        assert read(answer + b"\r\n", chance) == read(OK + b"\r\n" + body, chance) == (200, body)


def test_an_answer_that_is_cut_short_is_never_taken_for_a_whole_one():
    chance = random.Random(2)
    for answer, _ in framed_answers(chance):
        with pytest.raises(ConnectionError):
            read(answer[: chance.randrange(len(answer))], chance)


def test_damage_is_a_connection_error_or_invents_nothing():
    chance = random.Random(3)
    for answer, _ in framed_answers(chance):
        for _ in range(10):
            at = chance.randrange(len(answer))
            damaged = answer[:at] + chance.randbytes(chance.randint(0, 3)) + answer[at + 1 :]
            with contextlib.suppress(ConnectionError):
                remaining = iter(damaged)
                assert all(byte in remaining for byte in read(damaged, chance)[1])


@pytest.mark.parametrize("flood", [b"x" * 200_000, b"a: b\r\n" * 1000], ids=["line", "headers"])
def test_headers_have_limits(flood):
    with pytest.raises(ConnectionError, match="no end|more than"):
        read(OK + flood, random.Random(4))
