"""What each delegate promises to take, as the engine's ops by the type of their data.

The suite holds a delegate to the right answer in every case, and to running those that it claims.
"""

INTEGER_OPS = "Abs Neg Cast Add Sub Mul Max Min Equal Less LessOrEqual Greater GreaterOrEqual"

CLAIMS: dict[str, dict[str, str]] = {
    "dnnl": {"FP32": "Conv MatMul MaxPool AveragePool"},
    "example": {"FP32": "Relu"},
    "onnxruntime": {
        "FP32": """
            Abs Neg Sign Floor Ceil Round Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh
            Erf Softplus Tanh Sigmoid Relu Clip LeakyRelu Elu HardSigmoid HardSwish Silu Mish Gelu GeluTanh
            Cast Add Sub Mul Div Pow Max Min Where Equal Less LessOrEqual Greater GreaterOrEqual ReduceSum
            ReduceMean ReduceMax ReduceMin ReduceProd ArgMax ArgMin CumSum Softmax LogSoftmax SafeSoftmax
            LayerNormalization RMSNormalization Transpose Slice Expand Concat Pad Trilu Gather GatherElements
            GatherND DepthToSpace Blend MatMul Conv OverlapAdd MaxPool AveragePool
        """,
        "INT32": INTEGER_OPS,
        "INT64": f"{INTEGER_OPS} Where ReduceSum Transpose Slice Concat",
        "BOOL": "And Or Xor Cast Transpose Expand",
    },
    "vulkan": {
        "FP32": """
            Abs Neg Sign Floor Ceil Round Sqrt Exp Log Sin Cos Erf Softplus Tanh Sigmoid Relu Clip LeakyRelu
            Elu HardSigmoid HardSwish Silu Mish Gelu GeluTanh Cast Add Sub Mul Div Pow Max Min Where Equal
            Less LessOrEqual Greater GreaterOrEqual ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ArgMax
            ArgMin CumSum Softmax LogSoftmax SafeSoftmax LayerNormalization RMSNormalization Transpose Slice
            Expand Concat Pad Gather GatherElements GatherND DepthToSpace Blend MatMul Conv OverlapAdd MaxPool
            AveragePool
        """,
        "INT32": INTEGER_OPS,
        "INT64": f"{INTEGER_OPS} Where ReduceSum Transpose Slice Concat",
        "BOOL": "And Or Xor Cast Transpose Expand",
    },
}


def claims(delegate: str, op: str, datatype: str) -> bool:
    return op in CLAIMS[delegate].get(datatype, "").split()
