"""KServe's clients, asking the model "dense". The tests call these through support.apart."""

import asyncio
from typing import Any

import kserve
import pytest

from support.wire import Array


def _request(model: str, x: Array, binary: bool) -> kserve.InferRequest:
    sent = kserve.InferInput("x", list(x.shape), "FP32")
    sent.set_data_from_numpy(x, binary_data=binary)
    return kserve.InferRequest(model, [sent], parameters={"binary_data_output": binary})


async def _over_rest(address: str, protocol: str, request: object) -> Any:
    url = f"http://{address}"
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol=protocol)) as client:
        assert await client.is_server_live(url)
        assert protocol == "v1" or await client.is_server_ready(url)
        assert await client.is_model_ready(url, "dense")
        with pytest.raises(Exception, match='did you mean "dense"'):
            await client.infer(url, request, "dence")
        return await client.infer(url, request, "dense")


async def _over_grpc(address: str, x: Array, binary: bool) -> Any:
    async with kserve.InferenceGRPCClient(address, channel_args=[("grpc.enable_http_proxy", 0)]) as client:
        assert await client.is_server_live() and await client.is_server_ready()
        assert await client.is_model_ready("dense")
        with pytest.raises(Exception, match='did you mean "dense"'):
            await client.infer(_request("dence", x, binary))
        return await client.infer(_request("dense", x, binary))


def predict(address: str, x: Array) -> Any:
    return asyncio.run(_over_rest(address, "v1", {"instances": x.tolist()}))


def infer(address: str, x: Array, binary: bool, is_grpc: bool) -> dict[str, Array]:
    talk = (
        _over_grpc(address, x, binary) if is_grpc else _over_rest(address, "v2", _request("dense", x, binary))
    )
    return {each.name: each.as_numpy() for each in asyncio.run(talk).outputs}
