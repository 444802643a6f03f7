"""Requests whose end a proxy might put elsewhere than the server does. RFC 9112 has each refused."""

import re
import socket

import pytest

from e2e.helpers import open_socket

HIDDEN = b"GET /v2/health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAST = b"GET /v2 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
LENGTH = b"%d" % len(HIDDEN)
START = b"POST /v2/repository/index HTTP/1.1\r\n"
HOST = b"Host: localhost\r\n"

HEADERS = {
    "space before the colon": b"Content-Length : N\r\n",
    "tab before the colon": b"Content-Length\t: N\r\n",
    "vertical tab before the colon": b"Content-Length\v: N\r\n",
    "no-break space before the colon": b"Content-Length\xa0: N\r\n",
    "CR before the colon": b"Content-Length\r: N\r\n",
    "control character before the name": b"\x01Content-Length: N\r\n",
    "space before the name": b" Content-Length: N\r\n",
    "space after Transfer-Encoding": b"Transfer-Encoding : chunked\r\n",
    "folded value": b"Content-Length:\r\n N\r\n",
    "folded after the value": b"Content-Length: N\r\n x\r\n",
    "folded name": b"Content-: 0\r\n Length\r\n",
    "folded into nothing": b"X: y\r\n \r\n",
    "bare CR": b"X: y\rContent-Length: N\r\n",
    "bare LF": b"X: y\nContent-Length: 0\r\n",
    "bare LF as the empty line": b"X: y\r\n\n",
    "NUL in a value": b"Content-Length: 0\0N\r\n",
    "NUL before a name": b"\0Content-Length: N\r\n",
    "empty name": b": x\r\n",
    "two lengths": b"Content-Length: 0\r\nContent-Length: N\r\n",
    "a list of lengths": b"Content-Length: 0, N\r\n",
    "a signed length": b"Content-Length: +0\r\n",
    "a length and chunks": b"Content-Length: N\r\nTransfer-Encoding: chunked\r\n",
    "two hosts": b"Host: 127.0.0.1\r\n",
}


def statuses(server, stream):
    """Of every answer that comes before the server closes the connection."""
    with open_socket(server) as connection:
        connection.sendall(stream)
        received = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    return [int(each) for each in re.findall(rb"HTTP/1\.[01] (\d{3}) ", received)]


@pytest.mark.parametrize("case", HEADERS)
def test_a_body_never_becomes_a_request(server, case):
    header = HEADERS[case].replace(b"N", LENGTH)
    for headers in (HOST + header, header + HOST, HOST + header + b"Accept: */*\r\n"):
        # libmicrohttpd 0.9.75 sends the head of its own error page twice.
        assert set(statuses(server, START + headers + b"\r\n" + HIDDEN + LAST)) == {400}


@pytest.mark.parametrize(
    "head",
    [
        START + HOST + b"Transfer-Encoding: chunked\r\n" * 2,
        START.replace(b"1.1", b"1.0") + b"Connection: keep-alive\r\nTransfer-Encoding: chunked\r\n",
    ],
    ids=["twice", "in HTTP/1.0"],
)
def test_chunks_that_are_announced_wrongly(server, head):
    assert statuses(server, head + b"\r\n0\r\n\r\n" + HIDDEN + LAST) == [400]


@pytest.mark.parametrize("trailer", [b"X: y\r\n: z\r\n", b"X: y\r\n\0\r\n"])
def test_a_trailer_never_becomes_a_request(server, trailer):
    body = b"2\r\n{}\r\n0\r\n" + trailer + HIDDEN
    assert len(statuses(server, START + HOST + b"Transfer-Encoding: chunked\r\n\r\n" + body + LAST)) == 1


def test_sound_requests_share_a_connection(server):
    requests = [
        START + HOST + b"Content-Length:2\r\n\r\n{}",
        b"\r\n" + START + HOST + b"content-length: \t2\r\n\r\n{}",
        START + HOST + b"Transfer-Encoding: Chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
        START + b"Host: localhost \r\nEmpty:\r\nBlank: \t\r\n!#$%&'*+.^_`|~09: caf\xc3\xa9: \t\r\n\r\n",
        START + HOST + b'Cookie: a=b; c="d e"; {}\r\nLarge: ' + b"x" * 40_000 + b"\r\nAccept: */*\r\n\r\n",
        b"GET /v2?a=b%20c&d HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
        LAST,
    ]
    assert statuses(server, b"".join(requests)) == [200] * len(requests)


def test_a_request_that_comes_a_byte_at_a_time_is_sound(server):
    with open_socket(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in LAST:
            connection.sendall(bytes([byte]))
            # By the time of this answer the server has read the byte.
            assert server.get("/").status == 200
        assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
