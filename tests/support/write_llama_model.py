"""Writes a Llama with random weights and a vocabulary of bytes: FILE WIDTH LAYERS."""

import sys

import gguf
import numpy as np

path, width, layers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(1)
writer = gguf.GGUFWriter(path, "llama")
tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
special = [gguf.TokenType.UNKNOWN, gguf.TokenType.CONTROL, gguf.TokenType.CONTROL]


def add_matrix(name, rows, columns, kind):
    weights = random.standard_normal((rows, columns), np.float32) / columns**0.5
    kind = gguf.GGMLQuantizationType[kind]
    writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)


def add_norm(name):
    writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))


writer.add_context_length(512)
writer.add_embedding_length(width)
writer.add_block_count(layers)
writer.add_feed_forward_length(3 * width)
writer.add_head_count(width // 64)
writer.add_head_count_kv(width // 128)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(tokens)
writer.add_token_scores([0.0] * len(tokens))
writer.add_token_types(special + [gguf.TokenType.BYTE] * 256)

add_matrix("token_embd", len(tokens), width, "F16")
for block in (f"blk.{layer}" for layer in range(layers)):
    add_norm(f"{block}.attn_norm")
    add_matrix(f"{block}.attn_q", width, width, "Q8_0")
    add_matrix(f"{block}.attn_k", width // 2, width, "Q8_0")
    add_matrix(f"{block}.attn_v", width // 2, width, "Q8_0")
    add_matrix(f"{block}.attn_output", width, width, "Q8_0")
    add_norm(f"{block}.ffn_norm")
    add_matrix(f"{block}.ffn_gate", 3 * width, width, "Q4_0")
    add_matrix(f"{block}.ffn_up", 3 * width, width, "Q4_0")
    add_matrix(f"{block}.ffn_down", width, 3 * width, "Q4_0")
add_norm("output_norm")
add_matrix("output", len(tokens), width, "F32")

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
