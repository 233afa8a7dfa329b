// Ollama's dialect: the routes under /api, and the root.
#pragma once

#include "server/exchange.h"

extern const Dialect ollama_dialect;

void ollama_chat(const Exchange *exchange);
void ollama_generate(const Exchange *exchange);
void ollama_embed(const Exchange *exchange);
void ollama_embeddings(const Exchange *exchange);

void ollama_root(const Exchange *exchange);
void ollama_version(const Exchange *exchange);
void ollama_tags(const Exchange *exchange);
void ollama_ps(const Exchange *exchange);
