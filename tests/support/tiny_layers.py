"""The tensors of a tiny model, by the names and shapes that transformers gives them."""


def layer_kinds(model):
    local = "linear_attention" if "linear_num_key_heads" in model.own else "sliding_attention"
    if model.period:
        return [local if (i + 1) % model.period else "full_attention" for i in range(model.layers)]
    windowed = (model.window and i >= model.first_window_layer for i in range(model.layers))
    return [local if has_window else "full_attention" for has_window in windowed]


def head_shape(model, layer):
    """The number of key heads in a layer, and their size."""
    if layer_kinds(model)[layer] != "full_attention":
        return model.kv_heads, model.head_size
    heads = model.own.get("num_global_key_value_heads", model.kv_heads)
    return heads, model.own.get("global_head_dim", model.head_size)


def borrows(model, layer):
    return layer >= model.layers - model.own.get("num_kv_shared_layers", 0)


def ffn_width(model, layer):
    return model.ffn * (2 if model.own.get("use_double_wide_mlp") and borrows(model, layer) else 1)


def delta_sizes(model):
    """Key heads, value heads and their common size."""
    names = "linear_num_key_heads", "linear_num_value_heads", "linear_key_head_dim"
    return tuple(model.own[name] for name in names)


def _attention(model, layer):
    kind, hidden = model.model_type, model.hidden
    kv_heads, size = head_shape(model, layer)
    queries, keys = model.heads * size, kv_heads * size
    if kind == "phi3":
        return {"qkv_proj.weight": (queries + 2 * keys, hidden), "o_proj.weight": (hidden, queries)}
    rows = {"q": queries * (2 if kind.startswith("qwen3_5") else 1), "k": keys, "v": keys}
    if borrows(model, layer):
        del rows["k"], rows["v"]
    elif model.own.get("attention_k_eq_v") and layer_kinds(model)[layer] == "full_attention":
        del rows["v"]
    shapes = {"o_proj.weight": (hidden, queries)}
    for letter, count in rows.items():
        shapes[f"{letter}_proj.weight"] = (count, hidden)
        if kind in ("qwen2", "gpt_oss"):
            shapes[f"{letter}_proj.bias"] = (count,)
        if kind.startswith(("qwen3", "gemma")) and letter != "v":
            shapes[f"{letter}_norm.weight"] = (size,)
    if kind == "gpt_oss":
        shapes |= {"o_proj.bias": (hidden,), "sinks": (model.heads,)}
    return shapes


def _delta_net(model):
    key_heads, value_heads, size = delta_sizes(model)
    channels, values = (2 * key_heads + value_heads) * size, value_heads * size
    rows = {"qkv": channels, "z": values, "a": value_heads, "b": value_heads}
    return {f"in_proj_{name}.weight": (count, model.hidden) for name, count in rows.items()} | {
        "conv1d.weight": (channels, 1, model.own["linear_conv_kernel_dim"]),
        "A_log": (value_heads,),
        "dt_bias": (value_heads,),
        "norm.weight": (size,),
        "out_proj.weight": (model.hidden, values),
    }


def _within(prefix, shapes):
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _ffn(hidden, width):
    wide = {"gate_proj.weight": (width, hidden), "up_proj.weight": (width, hidden)}
    return {**wide, "down_proj.weight": (hidden, width)}


def _mlp(model, layer):
    hidden, experts, kind = model.hidden, model.experts, model.model_type
    if kind == "phi3":
        return {
            "down_proj.weight": (hidden, model.ffn),
            "gate_up_proj.weight": (2 * model.ffn, hidden),
        }
    if kind == "gpt_oss":
        return {
            "router.weight": (experts, hidden),
            "router.bias": (experts,),
            "experts.gate_up_proj": (experts, hidden, 2 * model.ffn),
            "experts.gate_up_proj_bias": (experts, 2 * model.ffn),
            "experts.down_proj": (experts, model.ffn, hidden),
            "experts.down_proj_bias": (experts, hidden),
        }
    if "moe" not in kind or layer in model.own.get("mlp_only_layers", ()):
        return _ffn(hidden, ffn_width(model, layer))
    shapes = {"gate.weight": (experts, hidden), **_experts(model)}
    if width := model.own.get("shared_expert_intermediate_size"):
        shapes |= _within("shared_expert", _ffn(hidden, width))
        shapes["shared_expert_gate.weight"] = (1, hidden)
    return shapes


def _experts(model):
    width = model.own["moe_intermediate_size"]
    return {
        "experts.gate_up_proj": (model.experts, 2 * width, model.hidden),
        "experts.down_proj": (model.experts, model.hidden, width),
    }


def _gemma_extras(model):
    hidden = model.hidden
    norms = ["pre_feedforward_layernorm", "post_feedforward_layernorm"]
    shapes = {"layer_scalar": (1,)} if model.model_type == "gemma4_text" else {}
    if width := model.own.get("hidden_size_per_layer_input"):
        norms.append("post_per_layer_input_norm")
        shapes["per_layer_input_gate.weight"] = (width, hidden)
        shapes["per_layer_projection.weight"] = (hidden, width)
    if model.experts:
        norms += [f"{norms[0]}_2", f"{norms[1]}_1", f"{norms[1]}_2"]
        shapes |= _experts(model) | {
            "router.proj.weight": (model.experts, hidden),
            "router.scale": (hidden,),
            "router.per_expert_scale": (model.experts,),
        }
    return shapes | {f"{name}.weight": (hidden,) for name in norms}


def _layer(model, layer):
    shapes = {f"{name}_layernorm.weight": (model.hidden,) for name in ("input", "post_attention")}
    if layer_kinds(model)[layer] == "linear_attention":
        shapes |= _within("linear_attn", _delta_net(model))
    else:
        shapes |= _within("self_attn", _attention(model, layer))
    shapes |= _within("mlp", _mlp(model, layer))
    return shapes | (_gemma_extras(model) if model.model_type.startswith("gemma") else {})


def shapes(model):
    result = {"model.embed_tokens.weight": (model.vocab_size, model.hidden)}
    if width := model.own.get("hidden_size_per_layer_input"):
        result["model.embed_tokens_per_layer.weight"] = (model.vocab_size, model.layers * width)
        result["model.per_layer_model_projection.weight"] = (model.layers * width, model.hidden)
        result["model.per_layer_projection_norm.weight"] = (width,)
    for layer in range(model.layers):
        result |= _within(f"model.layers.{layer}", _layer(model, layer))
    result["model.norm.weight"] = (model.hidden,)
    if not model.tied:
        result["lm_head.weight"] = (model.vocab_size, model.hidden)
    return result
