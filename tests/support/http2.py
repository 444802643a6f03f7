"""gRPC by hand over HTTP/2, for what no ordinary client would do."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

import h2.config
import h2.connection
import h2.events
from tritonclient.grpc import service_pb2 as messages

from .oip import Answer, Ask, grpc_answer, grpc_request
from .process import PATIENCE_SECONDS

SERVICE = "/inference.GRPCInferenceService/"


def framed(message: bytes | Ask, flag: int = 0) -> bytes:
    data = grpc_request(message).SerializeToString() if isinstance(message, Ask) else message
    return bytes([flag]) + len(data).to_bytes(4, "big") + data


@dataclass
class Call:
    id: int
    fields: dict[str, str] = field(default_factory=dict)  # the headers and the trailers
    data: bytearray = field(default_factory=bytearray)
    reset: int | None = None

    @property
    def has_ended(self) -> bool:
        return "grpc-status" in self.fields or self.reset is not None

    @property
    def outcome(self) -> tuple[int, str]:
        return int(self.fields["grpc-status"]), unquote(self.fields.get("grpc-message", ""))

    @property
    def messages(self) -> list[bytes]:
        """Those that are whole."""
        found, at = [], 0
        while (end := at + 5 + int.from_bytes(self.data[at + 1 : at + 5], "big")) <= len(self.data):
            found.append(bytes(self.data[at + 5 : end]))
            at = end
        return found

    @property
    def answer(self) -> Answer:
        assert self.outcome == (0, "")
        (message,) = self.messages
        return grpc_answer(messages.ModelInferResponse.FromString(message))


class Http2:
    """One connection. Unless it `reads`, it gives the server no room for more of a stream's answers."""

    def __init__(self, address: str, reads: bool = True) -> None:
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        # h2 would take any GOAWAY for the end, though the calls before it go on.
        self.h2.state_machine._transitions = {
            (state, event): (action, state if event == h2.connection.ConnectionInputs.RECV_GOAWAY else after)
            for (state, event), (action, after) in self.h2.state_machine._transitions.items()
        }
        self.reads = reads
        self.answers_pings = True
        self.calls: dict[int, Call] = {}
        self.goaways: list[h2.events.ConnectionTerminated] = []
        self.pongs = 0
        self.is_closed = False
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.socket.close()

    def flush(self) -> None:
        self.socket.sendall(self.h2.data_to_send())

    def _take(self, event: h2.events.Event) -> None:
        if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
            self.calls[event.stream_id].fields |= {str(name): str(value) for name, value in event.headers}
        elif isinstance(event, h2.events.DataReceived):
            self.calls[event.stream_id].data += event.data
            if self.reads:
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamReset):
            self.calls[event.stream_id].reset = int(event.error_code)
        elif isinstance(event, h2.events.ConnectionTerminated):
            self.goaways.append(event)
        elif isinstance(event, h2.events.PingAckReceived):
            self.pongs += 1
        elif isinstance(event, h2.events.PingReceived) and not self.answers_pings:
            self.h2.clear_outbound_data_buffer()

    def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            assert not self.is_closed
            try:
                self.flush()
                received = self.socket.recv(1 << 20)
            except ConnectionError:
                received = b""
            self.is_closed = not received
            for event in self.h2.receive_data(received):
                self._take(event)

    def settle(self) -> None:
        """Returns once the server has read all that was sent."""
        before = self.pongs
        self.h2.ping(b"12345678")
        self.wait_until(lambda: self.pongs > before)

    def begin(self, method: str = "ModelInfer", headers: Mapping[str, str] | None = None) -> Call:
        call = Call(self.h2.get_next_available_stream_id())
        path = method if method.startswith("/") else SERVICE + method
        usual = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
        usual |= {"content-type": "application/grpc", "te": "trailers"}
        self.h2.send_headers(call.id, list((usual | dict(headers or {})).items()))
        self.calls[call.id] = call
        return call

    def room(self, call: Call) -> int:
        return 0 if call.has_ended else int(self.h2.local_flow_control_window(call.id))

    def send(self, call: Call, data: bytes, end: bool = False, piece: int = 1 << 14) -> None:
        """Gives up if the call ends meanwhile."""
        while data and not call.has_ended:
            self.wait_until(lambda: self.room(call) or call.has_ended)
            if size := min(piece, self.room(call)):
                self.h2.send_data(call.id, data[:size])
                data = data[size:]
        if end and not call.has_ended:
            self.h2.end_stream(call.id)
        self.flush()

    def finish(self, call: Call) -> Call:
        self.wait_until(lambda: call.has_ended)
        return call

    def call(self, data: bytes, method: str = "ModelInfer", headers: Mapping[str, str] | None = None) -> Call:
        call = self.begin(method, headers)
        self.send(call, data, end=True)
        return self.finish(call)
