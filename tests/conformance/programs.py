"""Models with control flow, functions, sequences and late shapes, each with requests that take its paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from support.wire import Array


@dataclass(frozen=True)
class Program:
    text: str
    requests: Sequence[dict[str, Array]]
    opset: int = 18


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def ints(value: Any) -> Array:
    return np.array(value, np.int64)


LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'

BRANCHES = {
    "if_on_data_with_other_shapes": Program(
        """g (bool c, float[N, 3] x) => (float[] y, float[] z) <float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
            t = Tanh(x)
            y = If(c) <then_branch = a () => (float[] r) { r = MatMul(t, w) },
                       else_branch = b () => (float[] r) { r = ReduceSum<keepdims = 0>(x) }>
            z = Neg(y) }""",
        [{"c": np.array(c), "x": noise(n, 3)} for c in (True, False) for n in (0, 4)],
    ),
    "if_on_a_shape": Program(
        """g (float[N, M] x) => (float[] y) <int64[1] one = {1}> {
            width = Shape<start = 1>(x)
            c = Equal(width, one)
            s = If(c) <then_branch = a () => (float[] r) { r = Squeeze(x, one) },
                       else_branch = b () => (float[] r) { r = Identity(x) }>
            y = Exp(s) }""",
        [{"x": noise(3, 1)}, {"x": noise(3, 2)}],
    ),
    "if_on_a_late_shape": Program(
        """g (float[N] x) => (float[] y) <float zero = {0}, int64 none = {0}> {
            above = Greater(x, zero)
            at = NonZero(above)
            count = Size(at)
            c = Equal(count, none)
            y = If(c) <then_branch = a () => (float[] r) { s = Shape(x) r = ConstantOfShape(s) },
                       else_branch = b () => (float[] r) { v = Gather(x, at) r = ReduceMax(v) }> }""",
        [{"x": noise(9)}, {"x": -abs(noise(9))}, {"x": noise(0)}],
    ),
    "a_late_shape_in_a_branch_that_shapes_choose": Program(
        """g (float[N] x) => (int64[] y) <int64 five = {5}> {
            n = Size(x)
            c = Less(n, five)
            s = If(c) <then_branch = a () => (int64[] r) { p = Relu(x) r = NonZero(p) },
                       else_branch = b () => (int64[] r) { r = Shape(x) }>
            y = Neg(s) }""",
        [{"x": noise(4)}, {"x": noise(7)}],
    ),
    "nested_ifs_reach_two_scopes_out": Program(
        """g (bool p, bool q, float[2] x) => (float[] y, float[] again) {
            y, again = If(p) <
                then_branch = a () => (float[] r, float[] s) {
                    u = Neg(x)
                    r = If(q) <then_branch = c () => (float[] v) { v = Mul(u, x) },
                               else_branch = d () => (float[] v) <float[1] k = {7}> { v = Identity(k) }>
                    s = Identity(r) },
                else_branch = b () => (float[] r, float[] s) { r = Identity(x) s = Abs(x) }> }""",
        [{"p": np.array(p), "q": np.array(q), "x": noise(2)} for p in (True, False) for q in (True, False)],
    ),
    "a_constant_condition_hides_a_broken_branch": Program(
        """g (float[2] x) => (float[] y) <bool c = {0}, int64[2] v = {1, 2}, int64 far = {9}> {
            y = If(c) <then_branch = a () => (float[] r) { u = Gather(v, far) r = Cast<to = 1>(u) },
                       else_branch = b () => (float[] r) { r = Neg(x) }> }""",
        [{"x": noise(2)}],
    ),
}

LOOPS = {
    "a_recurrence_over_slices": Program(
        """g (int64 n, float[T, 2] x) => (float[] last, float[] all)
            <float[1, 2] zero = {0, 0}, float[2, 2] w = {0.5, -1, 1, 0.25}, int64[1] one = {1}> {
            last, all = Loop(n, "", zero) <body = b (int64 i, bool c, float[1, 2] h)
                                                    => (bool d, float[1, 2] k, float[1, 2] o) {
                d = Identity(c)
                from = Reshape(i, one)
                to = Add(from, one)
                row = Slice(x, from, to)
                m = MatMul(h, w)
                s = Add(m, row)
                k = Tanh(s)
                o = Neg(k) }> }""",
        [{"n": ints(n), "x": noise(40, 2)} for n in (0, 1, 2, 3, 33, -4)],
    ),
    "a_while_loop_whose_value_grows": Program(
        """g (float[N] x, int64 most) => (float[] y, int64[] sizes) <bool go = {1}> {
            y, sizes = Loop("", go, x) <
                body = b (int64 i, bool c, float[] v) => (bool d, float[] u, int64 n) {
                m = ReduceMean(v)
                u = Concat<axis = 0>(v, m)
                n = Size(u)
                d = Less(n, most) }> }""",
        [{"x": noise(3), "most": ints(most)} for most in (0, 5, 200)],
    ),
    "carried_values_swap_and_pass_through": Program(
        """g (int64[1] n, bool[1] go, float[2] x, float[3] y) => (float[] a, float[] b, int64[] t) {
            a, b, t = Loop(n, go, x, y) <body = f (int64[1] i, bool[1] c, float[] p, float[] q)
                                                   => (bool[1] d, float[] r, float[] s, int64[1] j) {
                d = Identity(c) r = Identity(q) s = Identity(p) j = Identity(i) }> }""",
        [
            {"n": ints([n]), "go": np.array([go]), "x": noise(2), "y": noise(3)}
            for n, go in [(3, True), (4, True), (4, False)]
        ],
    ),
    "nested_loops": Program(
        """g (int64 n, float[2] x) => (float[] y) {
            y = Loop(n, "", x) <body = a (int64 i, bool c, float[2] v) => (bool d, float[2] u) {
                d = Identity(c)
                u = Loop(i, "", v) <body = b (int64 j, bool e, float[2] p) => (bool f, float[2] q) {
                    f = Identity(e) s = Sin(p) q = Add(s, x) }> }> }""",
        [{"n": ints(n), "x": noise(2)} for n in (0, 1, 6)],
    ),
    "a_loop_in_half_precision": Program(
        """g (int64 n, float16[3] x) => (float16[] y) {
            y = Loop(n, "", x) <body = a (int64 i, bool c, float16[3] v) => (bool d, float16[3] u) {
                d = Identity(c) u = Add(v, x) }> }""",
        [{"n": ints(5), "x": np.array([1, -2.5, 8], np.float16)}],
    ),
    "a_scan_along_other_axes_in_both_directions": Program(
        """g (float[2] h, float[2, T] x, float[T, 2] y, float[2] k) => (float[] s, float[] a, float[] b) {
            s, a, b = Scan(h, x, y) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
                                     scan_input_directions = [0, 1],
                                     scan_output_axes = [1, 0], scan_output_directions = [0, 1],
                body = f (float[2] p, float[2] u, float[2] v) => (float[2] q, float[2] m, float[2] n) {
                    m = Mul(u, v) t = Add(p, m) q = Mul(t, k) n = Neg(q) }> }""",
        [{"h": noise(2), "x": noise(2, t), "y": noise(t, 2), "k": noise(2)} for t in (1, 5)],
    ),
    "a_batched_scan": Program(
        """g (float[B, 2] h, float[B, T, 2] x) => (float[] s, float[] a) {
            s, a = Scan("", h, x) <num_scan_inputs = 1, directions = [1],
                body = f (float[2] p, float[2] u) => (float[2] q, float[2] m) {
                    q = Sub(u, p) m = Abs(q) }> }""",
        [{"h": noise(3, 2), "x": noise(3, 4, 2)}],
        opset=8,
    ),
}

FUNCTIONS = {
    "functions_pass_attributes_on_and_have_defaults": Program(
        f"""g (float[N] x) => (float[] a, float[] b, float[] c) {{
            a = local.Twice<slope = 0.3>(x)
            b = local.Leaky(x)
            c = local.Leaky<alpha = 2.0>(b) }}
        {LOCAL} Twice <slope> (p) => (q) {{ t = local.Leaky<alpha: float = @slope>(p) q = local.Leaky(t) }}
        {LOCAL} Leaky <alpha: float = 0.5> (x) => (t) {{ t = LeakyRelu<alpha: float = @alpha>(x) }}""",
        [{"x": noise(8)}],
    ),
    "a_function_has_optional_ports_and_a_branch": Program(
        f"""g (float[N] x, bool c) => (float[] a, float[] b, float[] d) <float top = {{0.5}}> {{
            a, unused = local.Limit(x, c)
            b, d = local.Limit(x, c, top) }}
        {LOCAL} Limit <gain: float = 3.0> (x, c, top) => (y, z) {{
            y = Clip(x, "", top)
            z = If(c) <then_branch = a () => (float[] r) {{
                           k = Constant<value_float: float = @gain>() r = Mul(y, k) }},
                       else_branch = b () => (float[] r) {{ r = Neg(x) }}> }}""",
        [{"x": noise(8), "c": np.array(c)} for c in (True, False)],
    ),
}

SEQUENCES = {
    "members_of_any_rank_are_inserted_erased_and_read": Program(
        """g (float[N, 2] x, float[M] y, float z, int64 put, int64 cut, int64 at) => (float[] v, int64 n) {
            a = SequenceConstruct(x, y)
            b = SequenceInsert(a, z, put)
            c = SequenceInsert(b, y)
            d = SequenceErase(c, cut)
            v = SequenceAt(d, at)
            n = SequenceLength(d) }""",
        [
            {
                "x": noise(3, 2),
                "y": noise(m),
                "z": noise(),
                "put": ints(put),
                "cut": ints(cut),
                "at": ints(at),
            }
            for m, put, cut in [(4, 0, 1), (0, 2, -1), (4, -1, 0), (1, -2, -3)]
            for at in (0, 1, -1)
        ],
    ),
    "splits_and_joins": Program(
        """g (float[N, M] x) => (float[] a, float[] b, float[] c, float[] d)
            <int64 three = {3}, int64 last = {-1}> {
            columns = SplitToSequence<axis = 1, keepdims = 0>(x)
            a = ConcatFromSequence<axis = 0, new_axis = 1>(columns)
            b = ConcatFromSequence<axis = -1, new_axis = 1>(columns)
            chunks = SplitToSequence<axis = -1>(x, three)
            c = SequenceAt(chunks, last)
            d = ConcatFromSequence<axis = 1>(chunks) }""",
        [{"x": noise(*shape)} for shape in [(2, 7), (3, 60), (1, 1)]],
    ),
    "a_split_by_data": Program(
        """g (float[N, 2] x, int64[K] sizes, int64 at) => (float[] y) {
            parts = SplitToSequence(x, sizes)
            y = SequenceAt(parts, at) }""",
        [{"x": noise(6, 2), "sizes": ints(sizes), "at": ints(1)} for sizes in ([1, 5], [2, 0, 4], [2, 3, 1])],
    ),
    "a_loop_collects_a_sequence": Program(
        """g (int64 n, float[N] x) => (float[] y) <int64[1] one = {1}, int64[1] zero = {0}> {
            none = SequenceEmpty()
            all = Loop(n, "", none) <body = f (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
                d = Identity(c)
                end = Add(i, one)
                head = Slice(x, zero, end)
                t = SequenceInsert(s, head) }>
            y = ConcatFromSequence<axis = 0>(all) }""",
        [{"n": ints(n), "x": noise(3)} for n in (1, 30)],
    ),
    "a_branch_gives_a_sequence_that_is_mapped": Program(
        """g (bool c, float[N, 2] x, float[2] k) => (float[] y) {
            rows = SplitToSequence(x)
            some = If(c) <then_branch = a () => (seq(float[]) r) { r = SequenceErase(rows) },
                          else_branch = b () => (seq(float[]) r) { r = SequenceConstruct(x, x) }>
            scaled = SequenceMap(some, k) <body = f (float[] p, float[2] q) => (float[] r) { r = Mul(p, q) }>
            y = ConcatFromSequence<axis = 0>(scaled) }""",
        [{"c": np.array(c), "x": noise(4, 2), "k": noise(2)} for c in (True, False)],
    ),
    "optionals": Program(
        """g (float[2] x) => (float[] y, bool full, bool hollow) {
            some = Optional(x)
            none = Optional<type = float[2]>()
            y = OptionalGetElement(some)
            full = OptionalHasElement(some)
            hollow = OptionalHasElement(none) }""",
        [{"x": noise(2)}],
    ),
}

LATE_SHAPES = {
    "a_mask_picks_and_puts_back": Program(
        """g (float[N, M] x) => (float[] y, float[] picked, float[] x_again, float[] early)
            <float zero = {0}> {
            above = Greater(x, zero)
            found = NonZero(above)
            at = Transpose(found)
            picked = GatherND(x, at)
            roots = Sqrt(picked)
            y = ScatterND(x, at, roots)
            x_again = Identity(x)
            early = Neg(x) }""",
        [{"x": noise(3, 5)}, {"x": -abs(noise(3, 5))}, {"x": abs(noise(3, 5))}, {"x": noise(0, 5)}],
    ),
    "a_length_from_data_reaches_convolutions": Program(
        """g (float[1, 2, T] x, float[T] lengths) => (float[] y)
            <int64 zero = {0}, int64 one = {1}, float[2, 2, 3] w = {1, 0, -1, 2, 1, 0, 0, 1, 0, -1, 1, 2}> {
            whole = Ceil(lengths)
            sum = ReduceSum<keepdims = 0>(whole)
            frames = Cast<to = 7>(sum)
            steps = Range(zero, frames, one)
            t = Size(lengths)
            wrapped = Mod(steps, t)
            spread = Gather<axis = 2>(x, wrapped)
            a = Conv<pads = [1, 1]>(spread, w)
            b = Relu(a)
            y = Conv<pads = [1, 1]>(b, w) }""",
        [{"x": noise(1, 2, 5), "lengths": abs(noise(5)) * scale} for scale in (1, 7, 1, 30)],
    ),
    "a_product_whose_depth_is_late_on_one_side": Program(
        """g (float[N] x, float[4, 3] w) => (float[] y, float[] z) <float zero = {0}> {
            above = Greater(x, zero)
            at = NonZero(above)
            row = Gather(x, at)
            y = MatMul(row, w)
            column = Transpose(row)
            v = Transpose(w)
            z = MatMul(v, column) }""",
        [
            {"x": np.array([1, -1, 2, 3, -1, 4] + [-1] * extra, np.float32), "w": noise(4, 3)}
            for extra in (0, 3)
        ],
    ),
    "shapes_and_axes_are_inputs": Program(
        """g (float[N] x, int64[R] shape, int64[A] axes) => (float[] y, float[] z) {
            r = Reshape(x, shape)
            y = ReduceSum<keepdims = 0>(r, axes)
            u = Unsqueeze(y, axes)
            z = Expand(u, shape) }""",
        [
            {"x": noise(12), "shape": ints(shape), "axes": ints(axes)}
            for shape, axes in [([3, 4], [0]), ([4, 3], [0]), ([4, 3], [1]), ([2, 3, 2], [0, 2])]
        ],
    ),
    "nonzero_of_a_shape_is_not_late": Program(
        """g (float[N] x) => (int64[] y) {
            n = Shape(x)
            ones = ConstantOfShape<value = int64[1] {1}>(n)
            y = NonZero(ones) }""",
        [{"x": noise(3)}, {"x": noise(5000)}],
    ),
}

PROGRAMS = BRANCHES | LOOPS | FUNCTIONS | SEQUENCES | LATE_SHAPES
