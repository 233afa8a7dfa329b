"""Kinds of finite damage to SmolLM2-135M. Each changes an EditableModel, at some strength."""

import numpy as np
from gguf import GGMLQuantizationType, quants

HEAD = 64
EARLY, MIDDLE, LATE, ALL, OUTSIDE = range(10), range(12, 22), range(29, 19, -1), range(30), [None]
ATTENTION, FFN = "q k v o", "gate up down"
LAYER = f"{ATTENTION} {FFN} attention_norm ffn_norm"


def each(names, layers, change):
    """Replaces each tensor with change(tensor, strength, random)."""

    def apply(model, strength):
        random = np.random.RandomState(1)
        for layer in layers:
            for name in names.split():
                model[name, layer] = change(model[name, layer], strength, random)

    return apply


def first(names, layers, change):
    """The strength is how many of the layers get change(tensor, 1, random)."""
    return lambda model, count: each(names, layers[:count], change)(model, 1)


def config(settings):
    return lambda model, strength: model.configure(**settings(strength))


def reverse_layers(layers):
    def apply(model, count):
        chosen = layers[: count + 1]
        for name in LAYER.split():
            for layer, values in zip(chosen, [model[name, i] for i in chosen[::-1]], strict=True):
                model[name, layer] = values

    return apply


def repeat_layer(layers):
    def apply(model, count):
        for name in LAYER.split():
            for layer in layers[1 : count + 1]:
                model[name, layer] = model[name, layers[0]]

    return apply


def swap(one, other, layers):
    def apply(model, count):
        for i in layers[:count]:
            model[one, i], model[other, i] = model[other, i], model[one, i]

    return apply


def some(count, share, random):
    return random.permutation(count)[: round(count * share)]


def zero(w, share, random):
    w[some(len(w), share, random)] = 0
    return w


def zero_tail(w, share, _):
    w[..., round(w.shape[-1] * (1 - share)) :] = 0
    return w


def negate(w, share, random):
    w[some(len(w), share, random)] *= -1
    return w


def permute_rows(w, share, random):
    rows = some(len(w), share, random)
    w[rows] = w[np.roll(rows, 1)]
    return w


def permute_columns(w, share, random):
    return permute_rows(w.T, share, random).T


def shift_rows(w, share, _):
    """The last rows move by one, as when a vocabulary has gained a token."""
    start = round(len(w) * (1 - share))
    w[start:] = np.roll(w[start:], 1, axis=0)
    return w


def rotate_heads(w, *_):
    return np.roll(w, HEAD, axis=0)


def pair_adjacent(w, *_):
    return w.reshape(-1, HEAD // 2, 2, w.shape[1]).swapaxes(1, 2)


def turn_backwards(w, *_):
    return w.reshape(-1, 2, HEAD // 2, w.shape[1])[:, ::-1]


def turn_part(model, lost):
    """Llama has no setting for this, so the `lost` pairs go to places that all but stand still."""
    pairs = HEAD // 2 - lost
    turned, still = np.split(np.arange(HEAD), [2 * pairs])
    order = np.hstack([turned.reshape(2, -1), still.reshape(2, -1)]).ravel()
    each("q k", ALL, lambda w, *_: w.reshape(-1, HEAD, w.shape[1])[:, order])(model, 1)
    model.configure(rope_theta=1e5 ** (HEAD / 2 / pairs))


def transpose(w, *_):
    return w.T


def grow(w, amount, _):
    return w * (1 + amount)


def shrink(w, amount, _):
    return w / (1 + amount)


def add(w, amount, _):
    return w + amount * w.std()


def noise(w, amount, random):
    pattern = random.standard_normal(100_003).astype("f4")  # drawing each value would be slow
    return w + np.resize(pattern, w.shape) * (amount * w.std())


def clip(w, amount, _):
    return w.clip(-w.std() / amount, w.std() / amount)


def prune(w, amount, _):
    return w * (abs(w) > amount * w.std())


def coarsen(w, amount, _):
    step = amount * w.std()
    return np.round(w / step) * step


def flip_signs(w, share, random):
    w.flat[random.randint(w.size, size=round(w.size * share))] *= -1
    return w


def zero_pages(w, share, random):
    return zero(w.reshape(-1, 2048), share, random)


def in_blocks(change):
    """Damages the bytes of Q4_0 blocks, each a scale of two bytes and 32 nibbles."""

    def apply(w, *_):
        blocks = quants.quantize(w, GGMLQuantizationType.Q4_0).reshape(-1, 18)
        blocks[:, :2], blocks[:, 2:] = change(blocks[:, :2].copy(), blocks[:, 2:].copy())
        return quants.dequantize(blocks, GGMLQuantizationType.Q4_0)

    return apply


swap_nibbles = in_blocks(lambda scales, nibbles: (scales, nibbles << 4 | nibbles >> 4))
signed_nibbles = in_blocks(lambda scales, nibbles: (scales, nibbles ^ 0x88))
lose_high_bit = in_blocks(lambda scales, nibbles: (scales, nibbles & 0xBB))
next_scale = in_blocks(lambda scales, nibbles: (np.roll(scales, 1, axis=0), nibbles))
unsigned_scale = in_blocks(lambda scales, nibbles: (scales & np.uint8([255, 127]), nibbles))

# Each kind has strengths chosen by perplexity alone, to land near twice the sound model's.
# The self-check's words and limits were chosen with these kinds in view.
TUNED = {
    "layers zeroed, early": (first("o down", EARLY[1:], zero), [1]),
    "layers zeroed, late": (first("o down", LATE, zero), [1]),
    "attention zeroed, early": (first("o", EARLY[3:], zero), [7]),
    "attention zeroed, late": (first("o", LATE, zero), [6, 7]),
    "FFN zeroed, early": (first("down", EARLY, zero), [1]),
    "FFN zeroed, late": (first("down", LATE[2:], zero), [6]),
    "attention negated, early": (first("o", EARLY[4:], negate), [3]),
    "FFN negated, late": (first("down", LATE[3:], negate), [1, 2]),
    "FFN negated, middle": (first("down", MIDDLE, negate), [2]),
    "queries zeroed, late": (first("q", LATE, zero), [10]),
    "layers reversed, early": (reverse_layers(EARLY[1:]), [1, 2]),
    "layers reversed, late": (reverse_layers(LATE[1:]), [4, 5]),
    "one layer repeated, middle": (repeat_layer(MIDDLE), [2, 3]),
    "keys and values swapped, early": (swap("k", "v", EARLY[3:]), [1]),
    "norms swapped, late": (swap("attention_norm", "ffn_norm", LATE[1:]), [2]),
    "key heads rotated, middle": (first("k", MIDDLE, rotate_heads), [2]),
    "value heads rotated, late": (first("v", LATE, rotate_heads), [5, 6]),
    "query rows permuted": (each("q", ALL, permute_rows), [0.1]),
    "value rows permuted": (each("v", ALL, permute_rows), [0.17]),
    "down rows permuted, late": (each("down", LATE, permute_rows), [0.14]),
    "gate columns permuted, middle": (each("gate", MIDDLE, permute_columns), [0.3]),
    "embedding columns permuted": (each("embedding", OUTSIDE, permute_columns), [0.067]),
    "vocabulary shifted": (each("embedding", OUTSIDE, shift_rows), [0.64, 0.9]),
    "ends of FFN rows lost": (each("down", ALL, zero_tail), [0.16]),
    "ends of attention rows lost": (each("o", ALL, zero_tail), [0.2]),
    "signs flipped": (each(ATTENTION, ALL, flip_signs), [0.02, 0.025]),
    "noise in attention, early": (each(ATTENTION, EARLY, noise), [0.31, 0.4]),
    "noise in FFN, early": (each(FFN, EARLY, noise), [0.36, 0.44]),
    "noise in FFN, middle": (each(FFN, MIDDLE, noise), [0.42, 0.5]),
    "noise in embeddings": (each("embedding", OUTSIDE, noise), [0.21, 0.3]),
    "noise in norms": (each("attention_norm ffn_norm", ALL, noise), [0.65, 1.0]),
    "attention scores too small": (each("q", ALL, shrink), [0.95]),
    "attention output too large": (each("o", ALL, grow), [0.43, 0.6]),
    "FFN output too large, late": (each("down", LATE, grow), [1.0]),
    "logits too small": (each("output_norm", OUTSIDE, shrink), [0.7]),
    "offset in norms": (each("ffn_norm", ALL, add), [0.7, 1.0]),
    "offset in weights": (each("up", ALL, add), [0.45]),
    "weights pruned": (each(FFN, MIDDLE, prune), [1.2, 1.4]),
    "weights rounded coarsely": (each(ATTENTION, ALL, coarsen), [1.0, 1.2]),
    "RoPE base too large": (config(lambda by: {"rope_theta": 1e5 * (1 + by)}), [6100, 20000]),
    "RoPE scaled linearly": (
        config(lambda by: {"rope_scaling": {"type": "linear", "factor": 1 + by}}),
        [1.8],
    ),
    "RoPE pairs adjacent": (first("q k", range(12, 30), pair_adjacent), [14, 18]),
    "RoPE backwards, early": (first("q k", EARLY, turn_backwards), [3, 4]),
    "nibbles swapped, middle": (first("down", MIDDLE, swap_nibbles), [2, 3]),
    "nibbles read as signed, late": (first("o", LATE, signed_nibbles), [2, 3]),
    "scales of the next block, late": (first("up", LATE[1:], next_scale), [1, 2]),
    "scales without sign, early": (first("gate", EARLY[3:], unsigned_scale), [2, 3]),
}
# These only test it.
HELD_OUT = {
    "layers zeroed, middle": (first("o down", MIDDLE, zero), [4, 5]),
    "attention zeroed, middle": (first("o", MIDDLE, zero), [5]),
    "FFN zeroed, middle": (first("down", MIDDLE, zero), [4]),
    "attention negated, middle": (first("o", MIDDLE, negate), [2]),
    "keys negated, middle": (first("k", MIDDLE, negate), [2]),
    "layers reversed, middle": (reverse_layers(MIDDLE), [4]),
    "gate and up swapped, middle": (swap("gate", "up", MIDDLE), [3]),
    "query heads rotated, early": (first("q", EARLY, rotate_heads), [1, 2]),
    "attention output transposed, middle": (first("o", MIDDLE, transpose), [3]),
    "up rows permuted, early": (each("up", EARLY, permute_rows), [0.17]),
    "embedding rows permuted": (each("embedding", OUTSIDE, permute_rows), [0.073]),
    "output norm permuted": (each("output_norm", OUTSIDE, permute_rows), [0.09]),
    "pages zeroed": (each(FFN, MIDDLE, zero_pages), [0.24]),
    "noise in attention, late": (each(ATTENTION, LATE, noise), [0.5]),
    "noise in FFN, late": (each(FFN, LATE, noise), [0.29, 0.4]),
    "attention scores too large": (each("q", ALL, grow), [1.6]),
    "FFN output too small": (each("down", ALL, shrink), [0.75, 0.89]),
    "logits too large": (each("output_norm", OUTSIDE, grow), [0.7, 1.0]),
    "weights clipped": (each(ATTENTION, ALL, clip), [0.27, 0.35]),
    "RoPE base too small": (config(lambda by: {"rope_theta": 1e5 / (1 + by)}), [160.0]),
    "RoPE on part of a head": (turn_part, [1, 2]),
    "epsilon too large": (config(lambda value: {"rms_norm_eps": value}), [0.016, 0.02]),
    "a bit of each nibble lost, early": (first("v up", EARLY[3:], lose_high_bit), [3, 7]),
}
